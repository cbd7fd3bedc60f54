grille_layer(core SOURCES random.cpp tensor.cpp threads.cpp LINKS OpenMP::OpenMP_CXX)
