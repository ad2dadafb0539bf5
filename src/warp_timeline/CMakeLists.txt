add_component(warp_timeline query analysis timeline)
