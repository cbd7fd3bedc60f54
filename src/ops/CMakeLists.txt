grille_layer(ops USES core mask kernels SOURCES
  attention.cpp attention_backward.cpp head_jobs.cpp pair_scores.cpp ragged_attention.cpp score_terms.cpp
  dense.cpp learning_dense.cpp linear.cpp packed_bf16.cpp packed_dense.cpp packed_f32.cpp packed_int8.cpp packed_weights.cpp
  projection.cpp rowwise.cpp tape.cpp)
