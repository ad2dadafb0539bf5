add_component(query analysis trace)
