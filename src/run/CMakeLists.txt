add_component(run base)
