grille_layer(ops USES core mask kernels SOURCES
  attention.cpp attention_backward.cpp head_jobs.cpp linear.cpp pair_scores.cpp projection.cpp ragged_attention.cpp rowwise.cpp
  score_terms.cpp tape.cpp)
