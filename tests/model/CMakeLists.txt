grille_tests(model SOURCES model_test.cpp LINKS grille_test_models)

# Gives the Python tests the logits and gradients to compare with transformers'.
add_executable(dump_logits dump_logits.cpp)
target_link_libraries(dump_logits PRIVATE grille_model)
add_executable(dump_gradients dump_gradients.cpp)
target_include_directories(dump_gradients PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(dump_gradients PRIVATE grille_model nlohmann_json::nlohmann_json)
