add_component(timeline query viewer)
