add_component(config base)
