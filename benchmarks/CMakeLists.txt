add_executable(bench_attention attention.cpp)
target_link_libraries(bench_attention PRIVATE grille::grille fmt::fmt)
