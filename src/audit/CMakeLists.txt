grille_layer(audit USES core io mask model infer SOURCES
  audit.cpp batch.cpp cache.cpp difference.cpp future.cpp generate.cpp lab.cpp missing.cpp model_subject.cpp
  nan.cpp noise.cpp packing.cpp padding.cpp reach.cpp runner.cpp targets.cpp verdict.cpp)
