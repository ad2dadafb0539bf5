add_component(self_test config driver query)
embed_files(self_test ptx)
