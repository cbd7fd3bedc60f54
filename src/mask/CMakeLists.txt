grille_layer(mask USES core SOURCES
  cache.cpp mask.cpp node.cpp numbering.cpp pack.cpp picture.cpp runs.cpp
  kinds/block_diffusion.cpp kinds/blocks.cpp kinds/columns.cpp kinds/combine.cpp kinds/dilated.cpp kinds/documents.cpp
  kinds/forest.cpp kinds/function.cpp kinds/global_tokens.cpp kinds/intervals.cpp kinds/matrix.cpp kinds/neighborhood.cpp kinds/order.cpp
  kinds/padding.cpp kinds/placement.cpp kinds/positional.cpp kinds/tree.cpp
  planner/block_map.cpp planner/block_plan.cpp planner/key_order.cpp planner/plan.cpp planner/spans.cpp planner/tiler.cpp
  language/parse.cpp language/prompt.cpp language/vocabulary.cpp
  proofs/check.cpp proofs/facts.cpp proofs/flow.cpp proofs/leak.cpp proofs/options.cpp)
