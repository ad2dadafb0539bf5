add_component(run config trace)
