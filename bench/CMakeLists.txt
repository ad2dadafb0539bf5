# Each NAME.c here becomes the program bench_NAME.
get_property(components GLOBAL PROPERTY CUTRACER_COMPONENTS)
file(GLOB benchmarks CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS benchmarks)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE ${components})
endforeach()
