add_component(config probes)
