add_executable(grille audit.cpp check.cpp classify.cpp compare.cpp conversation.cpp embed.cpp eval.cpp fill.cpp generate.cpp main.cpp ranks.cpp reference.cpp rerank.cpp shared.cpp show.cpp signals.cpp tag.cpp
                      tokenize.cpp train.cpp)
target_include_directories(grille PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(grille PRIVATE GRILLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(grille PRIVATE grille::grille CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# CLI11 and the JSON library are slow to optimise. But the linker takes std::string's functions from here for all
# layers, so -O0 would slow each load.
target_compile_options(grille PRIVATE -O1)

# MPI stays out of the libraries: it brings a RUNPATH, which the Python module must not have.
if(GRILLE_MPI AND mpi_FOUND AND NOT GRILLE_PORTABLE)
  target_compile_definitions(grille PRIVATE GRILLE_MPI OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(grille PRIVATE PkgConfig::mpi)
endif()
