add_component(analysis trace)
