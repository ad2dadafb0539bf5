# The command and the library as they would be with this folder's files and their rows in the table of
# analyses. Only table.c is compiled again; the linker prefers that object to the product's.
set(row [[X(ANALYSIS_HOTTEST, "hottest", hottest_analysis) X(ANALYSIS_HOST_LOG, "host_log", host_log_analysis)]])
set(table ${PROJECT_SOURCE_DIR}/src/analysis/table)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table}.h)
file(READ ${table}.h header)
string(REGEX REPLACE "(_analysis\\))\n\n" "\\1 ${row}\n\n" header "${header}")
file(GENERATE OUTPUT analysis/table.h CONTENT "${header}")

add_library(example_analysis OBJECT hottest.c host_log.c ${table}.c)
target_include_directories(example_analysis BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(cutracer_with_hottest $<TARGET_OBJECTS:cutracer>)
add_library(library_with_hottest MODULE $<TARGET_OBJECTS:injected_library>)
set(copies cutracer_with_hottest library_with_hottest)
set(originals cutracer injected_library)
foreach(copy original IN ZIP_LISTS copies originals)
  get_target_property(libraries ${original} LINK_LIBRARIES)
  get_target_property(options ${original} LINK_OPTIONS)
  target_link_libraries(${copy} PRIVATE example_analysis ${libraries})
  target_link_options(${copy} PRIVATE ${options})
  set_target_properties(${copy} PROPERTIES PREFIX "" LINKER_LANGUAGE C)
endforeach()

# The stand-in driver reads the settings too, to learn which events to make up.
add_library(driver_with_hottest SHARED)
set_target_properties(driver_with_hottest PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(driver_with_hottest PRIVATE example_analysis standin_objects)
