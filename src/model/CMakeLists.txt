grille_layer(model USES core mask ops io text LINKS nlohmann_json::nlohmann_json SOURCES
  config_reader.cpp forward.cpp gpt2.cpp kv_cache.cpp language_model.cpp llama.cpp llama2c.cpp load.cpp
  model.cpp rope.cpp weight_reader.cpp)
