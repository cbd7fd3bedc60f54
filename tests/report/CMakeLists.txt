grille_tests(report SOURCES report_test.cpp)
