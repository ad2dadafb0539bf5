add_component(analysis trace rewrite cubin)
