cmake_minimum_required(VERSION 3.21)
project(cutracer VERSION 0.1.0 LANGUAGES C)

set(CUTRACER_OUTPUT_ROOT "${CMAKE_BINARY_DIR}" CACHE PATH "The folder that gets bin/ and lib/")
if(SKBUILD_STATE STREQUAL "editable")
  set(CUTRACER_OUTPUT_ROOT "${PROJECT_SOURCE_DIR}") # as `make` does, so that it updates the install
endif()
option(CUTRACER_TESTS "Build the tests and benchmarks" ON)
option(CUTRACER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CUTRACER_FUZZ "Build the fuzz targets with libFuzzer, which needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE CUTRACER_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
include_directories(src)
if(CUTRACER_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(CUTRACER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/dependencies.cmake)

# A component is the sources of one folder under src/, with what it may use.
function(add_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY CUTRACER_COMPONENTS ${name})
endfunction()

# Everything under src/, without the tests and benchmarks.
add_custom_target(product)
file(GLOB component_lists CONFIGURE_DEPENDS src/*/CMakeLists.txt)
foreach(list IN LISTS component_lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  add_dependencies(product ${targets})
endforeach()

include(cmake/install.cmake)

if(CUTRACER_TESTS)
  enable_testing()
  file(GLOB extra_lists CONFIGURE_DEPENDS
       tests/CMakeLists.txt tests/*/CMakeLists.txt bench/CMakeLists.txt)
  foreach(list IN LISTS extra_lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endif()
