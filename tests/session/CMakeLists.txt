# A shared object, as the tracer is: its frames must be told from those of the program.
add_library(session_driver SHARED driver.c)
target_link_libraries(session_driver PRIVATE inject)

add_executable(native_host native_host.c)
target_link_libraries(native_host PRIVATE session_driver)
set_target_properties(native_host PROPERTIES ENABLE_EXPORTS ON)
