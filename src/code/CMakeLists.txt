add_component(code sass cubin trace)
set_source_files_properties(function.c PROPERTIES COMPILE_OPTIONS $<$<CONFIG:RelWithDebInfo>:-O3>)
