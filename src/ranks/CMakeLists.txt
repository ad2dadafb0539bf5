add_component(ranks query)
