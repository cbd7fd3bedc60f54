grille_layer(audit USES core mask model infer SOURCES
  audit.cpp batch.cpp cache.cpp difference.cpp future.cpp lab.cpp model_subject.cpp nan.cpp noise.cpp packing.cpp
  padding.cpp reach.cpp runner.cpp targets.cpp verdict.cpp)
