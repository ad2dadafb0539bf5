add_component(query analysis run)
