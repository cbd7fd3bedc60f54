grille_tests(model SOURCES model_test.cpp LINKS grille_test_models)

# Gives tests/reference the logits to compare with transformers'.
add_executable(dump_logits dump_logits.cpp)
target_link_libraries(dump_logits PRIVATE grille_model)
