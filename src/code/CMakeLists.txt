add_component(code sass cubin trace analysis)
