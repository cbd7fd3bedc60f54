grille_layer(core SOURCES nearest.cpp random.cpp tensor.cpp threads.cpp LINKS OpenMP::OpenMP_CXX)
