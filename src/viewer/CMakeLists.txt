add_component(viewer base ${CMAKE_DL_LIBS})
target_include_directories(viewer SYSTEM PRIVATE ${MICROHTTPD_INCLUDE})
embed_files(viewer page)
