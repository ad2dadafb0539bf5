add_component(inject config delays driver self_test cuda_headers ${JSON_C_LIBRARY} ${CMAKE_DL_LIBS})

# The unwinder is linked in, so that the library needs only libc.
target_link_options(inject INTERFACE -static-libgcc)

# The entry point stays out of the component, so that tests can link all the rest.
get_target_property(sources inject SOURCES)
list(FILTER sources EXCLUDE REGEX "/entry[.]c$")
set_target_properties(inject PROPERTIES SOURCES "${sources}")

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(injected_library MODULE entry.c)
target_link_libraries(injected_library PRIVATE inject)
# With an entry point, the library is also the program of finisher/finisher.c.
target_link_options(injected_library PRIVATE LINKER:--undefined=finisher_main,-e,finisher_main
                    LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:-z,defs)
set_target_properties(injected_library PROPERTIES
                      PREFIX "" OUTPUT_NAME cutracer LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${CUTRACER_OUTPUT_ROOT}/lib)
