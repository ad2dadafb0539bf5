# The target cuda_headers. The driver and CUPTI are opened at run time, so nothing is linked.

# Sets `result` to the include folders under `root`, if it has all the headers, of CUDA 13 or later.
function(cuda_headers_under root result)
  find_path(cuda cuda.h PATHS ${root}/include NO_DEFAULT_PATH NO_CACHE)
  find_path(cupti cupti.h PATHS ${root}/include ${root}/extras/CUPTI/include
            NO_DEFAULT_PATH NO_CACHE)
  if(cuda AND cupti AND EXISTS ${cuda}/crt/host_defines.h)
    file(STRINGS ${cuda}/cuda.h version REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" version "${version}")
    if(version GREATER_EQUAL 13000)
      set(${result} ${cuda} ${cupti} PARENT_SCOPE)
    endif()
  endif()
endfunction()

# pip puts NVIDIA's wheels under one of the prefixes, and scripts/setup.sh makes build/cuda.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE cuda_roots)
list(APPEND cuda_roots ${PROJECT_SOURCE_DIR}/build/cuda $ENV{CUDA_HOME} $ENV{CUDA_PATH}
     /usr/local/cuda /usr)
foreach(root IN LISTS cuda_roots)
  cuda_headers_under(${root} cuda_includes)
  if(cuda_includes)
    message(STATUS "Found the CUDA headers: ${root}")
    break()
  endif()
endforeach()
if(NOT cuda_includes)
  message(FATAL_ERROR "cutracer needs the headers of CUDA 13 and its CUPTI. Set CUDA_HOME to a "
                      "toolkit, or fetch them from NVIDIA's wheels with:\n"
                      "  ${PROJECT_SOURCE_DIR}/scripts/setup.sh build\n")
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${cuda_includes})
