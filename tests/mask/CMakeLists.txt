grille_tests(mask SOURCES block_plan_test.cpp check_test.cpp language_test.cpp pack_test.cpp parse_test.cpp plan_test.cpp
  LINKS grille_test_models)
