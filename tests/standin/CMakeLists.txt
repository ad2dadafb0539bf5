add_compile_options(-Wno-unused-parameter)

add_library(standin_objects OBJECT contexts.c modules.c launches.c graphs.c gpu.c profiler.c
                                   outside.c transfers.c unsupported.c waits.c)
target_link_libraries(standin_objects PUBLIC config cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(standin_objects PROPERTIES C_VISIBILITY_PRESET default)

function(add_standin target name version folder)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
                        OUTPUT_NAME ${name} SOVERSION ${version} C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
endfunction()

add_standin(standin_driver cuda 1 driver)
target_link_libraries(standin_driver PRIVATE standin_objects)

add_standin(standin_old_driver cuda 1 old_driver)
target_link_libraries(standin_old_driver PRIVATE standin_objects)
target_link_options(standin_old_driver PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/old_driver.map)

add_standin(standin_cupti cupti 13 cupti cupti.c)
target_link_libraries(standin_cupti PRIVATE standin_driver cuda_headers)

add_standin(standin_no_cupti no_cupti 1 . no_cupti.c)
add_standin(standin_fast_clock fast_clock 1 . fast_clock.c)
