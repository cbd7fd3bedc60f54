grille_layer(core SOURCES limits.cpp linux.cpp message.cpp nearest.cpp random.cpp tensor.cpp threads.cpp LINKS OpenMP::OpenMP_CXX)
