#pragma once

#include "model/blocks/residual.h"

namespace grille {

class FeedForward {
 public:
  FeedForward(const Loader& loader, const LayerSpec& layer);
  void run(Stream& stream) const;

 private:
  Value on_rows(Stream& stream, const Value& x) const;

  Activation activation_;
  Residual residual_;
  DensePtr gate_;  // may be null
  DensePtr up_;
};

}  // namespace grille
