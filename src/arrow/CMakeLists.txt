add_component(arrow query)
