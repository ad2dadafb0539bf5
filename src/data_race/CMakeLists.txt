add_component(data_race analysis)
