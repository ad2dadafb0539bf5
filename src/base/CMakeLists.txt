add_component(base Threads::Threads ${IBERTY_LIBRARY})
