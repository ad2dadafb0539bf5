# Every process under `cutracer trace` loads this, so it needs nothing but libc, in any build.
add_library(preloaded_library MODULE shared_cupti.c)
target_link_libraries(preloaded_library PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(preloaded_library PRIVATE -fno-sanitize=all)
target_link_options(preloaded_library PRIVATE -fno-sanitize=all LINKER:-z,defs)
set_target_properties(preloaded_library PROPERTIES
                      OUTPUT_NAME cutracer-preload C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CUTRACER_OUTPUT_ROOT}/lib/cutracer)
