add_component(vliw viewer ${JSON_C_LIBRARY})
