grille_layer(study USES core mask kernels ops io text model infer train LINKS nlohmann_json::nlohmann_json SOURCES
  attention_probe.cpp eval_table.cpp eval_tests.cpp exhibits.cpp held_out.cpp measurement.cpp results.cpp search.cpp search_keys.cpp
  side_by_side.cpp statistics.cpp study.cpp study_file.cpp study_folder.cpp)
target_compile_definitions(grille_study PRIVATE GRILLE_VERSION="${PROJECT_VERSION}")
# The time goes into the layers below, and the JSON library is slow to optimise.
target_compile_options(grille_study PRIVATE -O1)
