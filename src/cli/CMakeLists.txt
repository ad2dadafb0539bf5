file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(cutracer ${sources})
set_target_properties(cutracer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CUTRACER_OUTPUT_ROOT}/bin)
target_link_libraries(cutracer PRIVATE compare delays proton report self_test timeline vliw
                      cuda_headers ${JSON_C_LIBRARY} ${CMAKE_DL_LIBS})
# See out_of_memory.c.
target_link_options(cutracer PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup
  LINKER:--wrap=duplocale,--wrap=newlocale)
