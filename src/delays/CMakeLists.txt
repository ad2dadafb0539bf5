add_component(delays probes)
