add_component(self_test driver query sass trace)
embed_files(self_test ptx)
