set(parsers grille_mask grille_text grille_test_archive)
grille_tests(fuzz SOURCES fuzz_test.cpp targets.cpp LINKS ${parsers})
target_compile_definitions(fuzz_tests PRIVATE GRILLE_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")

add_executable(fuzzer EXCLUDE_FROM_ALL libfuzzer.cpp targets.cpp)
target_include_directories(fuzzer PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzzer PRIVATE ${parsers} fmt::fmt)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
