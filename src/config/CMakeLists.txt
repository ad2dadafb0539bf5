add_component(config probes analysis)
