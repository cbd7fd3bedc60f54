add_executable(run_llama run_llama.cpp)
target_link_libraries(run_llama PRIVATE grille::grille CLI11::CLI11)
target_compile_options(run_llama PRIVATE -O0)
