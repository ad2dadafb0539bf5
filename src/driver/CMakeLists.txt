add_component(driver base cuda_headers ${CMAKE_DL_LIBS})
