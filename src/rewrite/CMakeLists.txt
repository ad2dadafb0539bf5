add_component(rewrite sass cubin base)
