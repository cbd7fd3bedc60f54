grille_layer(ops USES core mask kernels SOURCES attention.cpp linear.cpp rowwise.cpp)
