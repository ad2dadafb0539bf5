# The manual's example of a probe: the library and the command, with its one file and its one row.
set(row [[X(MODE_BRANCH, "branch_trace", PAYLOAD_EMPTY, branch_probe)]])

set(table ${PROJECT_SOURCE_DIR}/src/base/modes.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} text)
string(REPLACE "\n\n#define MODES(X)" " ${row}\n\n#define MODES(X)" text "${text}")
file(CONFIGURE OUTPUT base/modes.h CONTENT "@text@" @ONLY)

# What expands the table is compiled again, and takes the place of the components' objects.
set(src ${PROJECT_SOURCE_DIR}/src)
include_directories(BEFORE ${CMAKE_CURRENT_BINARY_DIR})
add_library(example_probe OBJECT branch.c ${src}/base/modes.c ${src}/config/config.c
                                 ${src}/probes/table.c)
add_library(example_probe_records OBJECT ${src}/trace/schema_rules.c ${src}/query/digest.c
            ${src}/query/filter.c ${src}/trace/ndjson_encoder.c ${src}/trace/wire_check.c)

function(link_with_probe target original)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${original}>)
  get_target_property(libraries ${original} LINK_LIBRARIES)
  target_link_libraries(${target} PRIVATE example_probe example_probe_records ${libraries})
  target_link_options(${target} PRIVATE $<TARGET_PROPERTY:${original},LINK_OPTIONS>)
endfunction()

add_executable(cutracer_with_probe)
link_with_probe(cutracer_with_probe cutracer)
add_library(library_with_probe MODULE)
link_with_probe(library_with_probe injected_library)
target_link_libraries(library_with_probe PRIVATE compare)
set_target_properties(library_with_probe PROPERTIES PREFIX "")

# The stand-in driver rewrites each kernel too, to learn its plan.
add_library(driver_with_probe SHARED)
set_target_properties(driver_with_probe PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(driver_with_probe PRIVATE example_probe standin_objects)
