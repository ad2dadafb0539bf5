add_component(vliw timeline ${JSON_C_LIBRARY})
