add_component(cubin base)
