add_component(report config)
embed_files(report page)
