grille_layer(model USES core mask ops io text LINKS nlohmann_json::nlohmann_json ICU::uc ICU::i18n SOURCES
  adapter.cpp adapter_config.cpp adapter_reader.cpp assemble.cpp batch_layout.cpp bert.cpp bloom.cpp blueprint.cpp changes.cpp config_reader.cpp embedding.cpp families.cpp forward.cpp gpt2.cpp kept_keys.cpp relative_attention.cpp xlnet.cpp
  kv_cache.cpp language_model.cpp llama.cpp llama2c.cpp model.cpp position_tables.cpp rope.cpp trainable.cpp weight_reader.cpp)
