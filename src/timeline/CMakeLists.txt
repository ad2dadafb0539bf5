add_component(timeline base ${CMAKE_DL_LIBS})
target_include_directories(timeline SYSTEM PRIVATE ${MICROHTTPD_INCLUDE})
embed_files(timeline page)
