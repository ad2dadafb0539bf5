add_component(compare query)
