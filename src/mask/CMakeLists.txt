grille_layer(mask USES core SOURCES
  block_diffusion.cpp block_map.cpp block_plan.cpp blocks.cpp columns.cpp function.cpp
  cache.cpp combine.cpp dilated.cpp documents.cpp global_tokens.cpp intervals.cpp key_order.cpp mask.cpp
  matrix.cpp neighborhood.cpp node.cpp order.cpp padding.cpp parse.cpp picture.cpp placement.cpp plan.cpp
  positional.cpp runs.cpp spans.cpp tiler.cpp tree.cpp vocabulary.cpp
  check.cpp facts.cpp flow.cpp leak.cpp)
