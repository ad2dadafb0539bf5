add_component(run trace)
