grille_tests(infer SOURCES classify_test.cpp decode_test.cpp generate_test.cpp LINKS grille_test_models)
