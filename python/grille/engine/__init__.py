"""Models, checks and training on the C++ engine. Their public names are in `grille` itself."""
