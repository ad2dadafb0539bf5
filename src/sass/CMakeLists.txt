add_component(sass base)
