add_component(rewrite sass cubin config probes)
target_compile_options(rewrite PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)
