add_component(rewrite code config probes)
target_compile_options(rewrite PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)
