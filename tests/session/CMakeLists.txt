# A shared object, as the tracer is: its frames must be told from those of the program.
add_library(session_driver SHARED driver.c)
target_link_libraries(session_driver PRIVATE inject)
target_link_options(session_driver PRIVATE LINKER:--exclude-libs,ALL)

add_executable(native_host native_host.c)
target_link_libraries(native_host PRIVATE session_driver)
set_target_properties(native_host PROPERTIES ENABLE_EXPORTS ON)

add_library(launching_allocator MODULE launching_allocator.c)

# Any library of this name stands for PyTorch's being imported.
add_library(not_pytorch SHARED launching_allocator.c)
set_target_properties(not_pytorch PROPERTIES OUTPUT_NAME torch_cpu)
