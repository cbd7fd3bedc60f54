grille_tests(core SOURCES core_test.cpp)
