grille_layer(train USES core mask kernels ops io text model infer LINKS nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus SOURCES
  adamw.cpp preview.cpp setup.cpp train.cpp
  data/batches.cpp data/cached_text.cpp data/corpus.cpp data/label_names.cpp data/synthetic.cpp
  objectives/answers.cpp objectives/shared_prompts.cpp objectives/classify.cpp objectives/masked.cpp objectives/next_token.cpp objectives/objective.cpp
  objectives/permutation.cpp objectives/tag.cpp objectives/targets.cpp objectives/text_objective.cpp
  recipe/check.cpp recipe/keys.cpp recipe/read.cpp recipe/settings.cpp recipe/to_blueprint.cpp
  run/exchange.cpp run/run_folder.cpp run/same_run.cpp)
