grille_tests(train SOURCES objectives_test.cpp LINKS nlohmann_json::nlohmann_json)
