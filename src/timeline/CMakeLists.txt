add_component(timeline base ${CMAKE_DL_LIBS})
target_include_directories(timeline SYSTEM PRIVATE ${MICROHTTPD_INCLUDE})

# Each file of the launcher page becomes a list of bytes, for viewer.c to include.
file(GLOB page_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS page/*)
foreach(name IN LISTS page_files)
  file(READ ${name} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "${bytes}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
endforeach()
target_include_directories(timeline PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
