# The tests in tests/reference run this.
add_executable(io_probe probe.cpp)
target_link_libraries(io_probe PRIVATE grille_io nlohmann_json::nlohmann_json)
target_compile_options(io_probe PRIVATE -O0)
