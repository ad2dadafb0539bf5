add_component(probes rewrite)
target_compile_options(probes PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)
