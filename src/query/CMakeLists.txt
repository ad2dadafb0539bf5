add_component(query code run)
