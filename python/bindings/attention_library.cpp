// The shared library is the attention layers, whole. CMake needs one source of its own to link it.
