add_component(proton trace)
