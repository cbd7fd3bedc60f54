grille_tests(text SOURCES load_test.cpp samples.cpp tokenizer_test.cpp)

# test_tokenizers.py drives this program.
add_executable(tokenizer_probe tokenizer_probe.cpp)
target_link_libraries(tokenizer_probe PRIVATE grille_text nlohmann_json::nlohmann_json)
