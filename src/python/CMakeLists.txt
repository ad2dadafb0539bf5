# The C half of cutracer.vliw. It keeps to the stable ABI, so one build serves Python 3.10 onwards.
find_package(Python3 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  message(WARNING "Without the headers of Python 3.10 or later, cutracer.vliw is not built")
  add_custom_target(python_vliw)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(python_vliw MODULE ${sources})
target_compile_definitions(python_vliw PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(python_vliw PRIVATE vliw Python3::Module)
set_target_properties(python_vliw PROPERTIES
  PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${CUTRACER_OUTPUT_ROOT}/python/cutracer/vliw)
