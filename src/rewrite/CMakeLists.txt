add_component(rewrite code)
target_compile_options(rewrite PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)
