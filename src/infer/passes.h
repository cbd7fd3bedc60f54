#pragma once

#include <cstdint>
#include <vector>

#include "grille/infer/score.h"
#include "offered/infer/layer_masks.h"

namespace grille {

constexpr int64_t default_padded_batch = 10;
// Enough tokens to hide the cost of streaming the weights, and few enough that activations stay in cache.
constexpr int64_t tokens_per_run = 1024;

/// One sequence to run for a question, and the log-probabilities to read from it.
struct ScoringPass {
  struct Read {
    Token token = 0;
    size_t choice = 0;
    int64_t index = 0;  // in its continuation
  };

  LayerMasks masks;
  Sequence sequence;                     // without its masks, which padding still has to wrap
  std::vector<std::vector<Read>> reads;  // for each of its outputs
};

/// That of the longest choice. Throws unless the masks' data is for it.
int64_t checked_length(const Question& question, const LayerMasks& masks);

/// For a question that is padded, or whose masks are not causal: one pass over the tree of the choices where
/// the masks allow it, else one for each distinct context.
std::vector<ScoringPass> passes_for(const Question& question, const LayerMasks& masks);

/// Pads a pass to `width` tokens. The pads are hidden, and the real tokens keep their masks and positions.
void pad_hidden(ScoringPass& pass, int64_t width, Side side, Token pad);

}  // namespace grille
