add_component(code sass cubin trace rewrite analysis)
