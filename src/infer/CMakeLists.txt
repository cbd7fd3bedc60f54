grille_layer(infer USES core mask ops text model SOURCES
  accuracy.cpp classify.cpp generate.cpp label_head.cpp layer_masks.cpp passes.cpp prompt.cpp sampler.cpp score.cpp)
