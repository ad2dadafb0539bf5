find_package(Threads REQUIRED)

# Libraries are linked statically where they can be, so that one build runs on a node with nothing
# installed. libmicrohttpd is opened at run time, so only its header is needed.
find_library(ZSTD_LIBRARY NAMES libzstd.a zstd)
find_library(JSON_C_LIBRARY NAMES libjson-c.a json-c)
find_library(IBERTY_LIBRARY libiberty.a)
find_path(ZSTD_INCLUDE zstd.h)
find_path(JSON_C_INCLUDE json-c/json.h)
find_path(IBERTY_INCLUDE libiberty/demangle.h)
find_path(MICROHTTPD_INCLUDE microhttpd.h)

# Notes the packages of each distribution, unless all the variables after them were found.
macro(require_package debian fedora)
  foreach(variable ${ARGN})
    if(NOT ${variable})
      list(APPEND missing_on_debian ${debian})
      list(APPEND missing_on_fedora ${fedora})
      break()
    endif()
  endforeach()
endmacro()

require_package(libzstd-dev libzstd-devel ZSTD_LIBRARY ZSTD_INCLUDE)
require_package(libjson-c-dev json-c-devel JSON_C_LIBRARY JSON_C_INCLUDE)
require_package(libiberty-dev binutils-devel IBERTY_LIBRARY IBERTY_INCLUDE)
require_package(libmicrohttpd-dev libmicrohttpd-devel MICROHTTPD_INCLUDE)
if(SKBUILD) # elsewhere the Python package is optional
  execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import sys; print(sys.abiflags)"
                  OUTPUT_VARIABLE abi_flags)
  if(abi_flags MATCHES "t")
    message(FATAL_ERROR "cutracer cannot be built for free-threaded Python (${Python3_EXECUTABLE}), "
                        "which lacks the stable ABI. Install it with an ordinary Python, or run "
                        "`make install` for the command and the library alone.")
  endif()
  find_package(Python3 3.10 QUIET COMPONENTS Interpreter Development.Module)
  require_package(python3-dev python3-devel Python3_FOUND)
endif()
if(missing_on_debian)
  list(JOIN missing_on_debian " " debian)
  list(JOIN missing_on_fedora " " fedora)
  message(FATAL_ERROR "cutracer needs system libraries that are not installed. To get them:\n"
                      "  sudo apt-get install ${debian}    # Debian, Ubuntu\n"
                      "  sudo dnf install ${fedora}    # Fedora, RHEL\n")
endif()
include_directories(SYSTEM ${ZSTD_INCLUDE} ${JSON_C_INCLUDE} ${IBERTY_INCLUDE})

foreach(library IN ITEMS ${ZSTD_LIBRARY} ${JSON_C_LIBRARY})
  if(NOT library MATCHES "[.]a$")
    message(WARNING "There is no static form of ${library}, so this build runs only where that "
                    "library is installed")
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/cuda_headers.cmake)
