# The command and the library find each other by ../lib and ../bin, so those names are fixed.
function(install_tracer prefix)
  install(TARGETS cutracer RUNTIME DESTINATION ${prefix}/bin ${ARGN})
  install(TARGETS injected_library LIBRARY DESTINATION ${prefix}/lib ${ARGN})
  install(TARGETS preloaded_library LIBRARY DESTINATION ${prefix}/lib/cutracer ${ARGN})
endfunction()

# Installs what `cutracer ARGN` prints.
function(install_printed file)
  set(printed ${CMAKE_CURRENT_BINARY_DIR}/${file})
  cmake_path(GET file PARENT_PATH folder)
  add_custom_command(OUTPUT ${printed} DEPENDS cutracer
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
                     COMMAND cutracer ${ARGN} > ${printed})
  target_sources(shell_help PRIVATE ${printed})
  install(FILES ${printed} DESTINATION ${folder})
endfunction()

# What `cmake --install` gives. It needs no Python.
install_tracer(.)
add_custom_target(shell_help ALL)
add_dependencies(product shell_help)
install_printed(share/man/man1/cutracer.1 man)
install_printed(share/bash-completion/completions/cutracer completion bash)
install_printed(share/fish/vendor_completions.d/cutracer.fish completion fish)

# What a wheel holds beside the Python sources. An editable install builds into the checkout.
if(SKBUILD_STATE STREQUAL "editable")
  return()
endif()
install_tracer(cutracer COMPONENT wheel EXCLUDE_FROM_ALL)
get_directory_property(python_targets DIRECTORY src/python BUILDSYSTEM_TARGETS)
foreach(target IN LISTS python_targets)
  get_target_property(folder ${target} LIBRARY_OUTPUT_DIRECTORY)
  if(folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${CUTRACER_OUTPUT_ROOT}/python)
    install(TARGETS ${target} LIBRARY DESTINATION ${folder} COMPONENT wheel EXCLUDE_FROM_ALL)
  endif()
endforeach()
