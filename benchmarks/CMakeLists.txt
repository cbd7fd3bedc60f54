add_executable(bench_attention attention.cpp)
target_link_libraries(bench_attention PRIVATE grille::grille fmt::fmt)

add_executable(bench_products products.cpp)
target_include_directories(bench_products PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_products PRIVATE grille::grille fmt::fmt)
