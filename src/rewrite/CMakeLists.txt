add_component(rewrite sass cubin base)
target_compile_options(rewrite PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)
