grille_layer(train USES core mask kernels ops io text model infer LINKS nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus SOURCES
  adamw.cpp batches.cpp cached_text.cpp classify.cpp corpus.cpp exchange.cpp label_names.cpp masked.cpp model_setup.cpp next_token.cpp objective.cpp recipe.cpp
  permutation.cpp recipe_blueprint.cpp recipe_check.cpp run_folder.cpp same_run.cpp settings.cpp synthetic.cpp tag.cpp targets.cpp text_objective.cpp train.cpp)
