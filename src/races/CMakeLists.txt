add_component(races rewrite query)
