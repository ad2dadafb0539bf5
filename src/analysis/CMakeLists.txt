add_component(analysis code)
