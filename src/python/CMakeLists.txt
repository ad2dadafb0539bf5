# The C half of the Python package. It keeps to the stable ABI, so one build serves Python 3.10
# onwards. cmake/install.cmake puts each module of this folder into the wheel.
find_package(Python3 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  message(WARNING "Without the headers of Python 3.10 or later, the Python package is not built")
  add_custom_target(python_vliw)
  return()
endif()

# The sources in `folder` become the module `name` of `package`, with what it may use.
function(add_extension folder package name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(python_${folder} MODULE ${sources})
  target_compile_definitions(python_${folder} PRIVATE Py_LIMITED_API=0x030A0000)
  target_link_libraries(python_${folder} PRIVATE ${ARGN} Python3::Module)
  # Other modules in the process bring their own Zstd.
  target_link_options(python_${folder} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(python_${folder} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY ${CUTRACER_OUTPUT_ROOT}/python/${package})
endfunction()

add_extension(traces cutracer _traces arrow compare)
add_extension(vliw cutracer/vliw _core vliw)
