grille_layer(model USES core mask kernels ops io text LINKS nlohmann_json::nlohmann_json ICU::uc ICU::i18n SOURCES
  language_model.cpp model.cpp network.cpp trainable.cpp
  blocks/attention.cpp blocks/embedding.cpp blocks/feed_forward.cpp blocks/positions.cpp blocks/query_blocks.cpp blocks/relative_attention.cpp blocks/residual.cpp
  forward/batch_layout.cpp forward/forward.cpp forward/stream.cpp forward/two_streams.cpp
  heads/head.cpp heads/sentence_head.cpp heads/pooling.cpp
  keys/cached_keys.cpp keys/kv_cache.cpp keys/remembered_keys.cpp
  adapters/adapter.cpp adapters/adapter_config.cpp adapters/adapter_reader.cpp
  loading/blueprint.cpp loading/changes.cpp loading/config_options.cpp loading/rope_config.cpp loading/sentence_modules.cpp loading/weight_reader.cpp
  families/bert.cpp families/bloom.cpp families/distilbert.cpp families/families.cpp families/gemma.cpp families/gpt2.cpp families/llama.cpp
  families/llama2c.cpp families/modernbert.cpp families/mpnet.cpp families/xlnet.cpp)
