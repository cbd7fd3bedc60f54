grille_tests(ops SOURCES attention_test.cpp backward_test.cpp bf16_test.cpp cases_test.cpp gradient_test.cpp linear_test.cpp
                     product_test.cpp rowwise_test.cpp reference.cpp
             LINKS grille_test_models nlohmann_json::nlohmann_json)
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(ops_tests PRIVATE GRILLE_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases.jsonl")
