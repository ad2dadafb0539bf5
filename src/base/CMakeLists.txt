add_component(base Threads::Threads ${CMAKE_DL_LIBS} ${IBERTY_LIBRARY})
