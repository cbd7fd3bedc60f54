grille_tests(audit SOURCES audit_test.cpp LINKS grille_test_models grille_report)
