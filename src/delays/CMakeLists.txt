add_component(delays probes trace)
