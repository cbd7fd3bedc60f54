add_executable(grille audit.cpp check.cpp classify.cpp generate.cpp main.cpp shared.cpp show.cpp tokenize.cpp)
target_include_directories(grille PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(grille PRIVATE GRILLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(grille PRIVATE grille::grille CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Nothing here is hot, and CLI11 and the JSON library are slow to optimise.
target_compile_options(grille PRIVATE -O0)
