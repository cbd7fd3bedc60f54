grille_tests(infer
  SOURCES accuracy_test.cpp classify_test.cpp decode_test.cpp generate_test.cpp sampler_test.cpp sharing_test.cpp tasks_test.cpp
  LINKS grille_test_models)
