#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "grille/ops/linear.h"
#include "grille/ops/tape.h"

namespace grille {

/// x W^T + bias, with the weights as a checkpoint holds them.
struct Projection {
  /// Outputs [first, first + count) of the weights.
  struct Range {
    int64_t first = 0;
    int64_t count = 0;
  };

  Weight weight;            // [outputs, inputs]
  Weight bias;              // may be null
  bool transposed = false;  // the weight is [inputs, outputs]
  /// Where one tensor holds several projections, the outputs that are this one's. Empty for all.
  std::vector<Range> ranges;
  // LoRA adds lora_scale * x A^T B^T.
  Weight lora_a;  // [rank, inputs]
  Weight lora_b;  // [outputs, rank]
  float lora_scale = 1;
  /// Frozen weights, in place of all the above.
  Linear packed;

  explicit operator bool() const { return weight != nullptr || packed.inputs() > 0; }
  int64_t inputs() const;
  int64_t outputs() const;
  /// A copy for inference. It keeps the stored type, and has no gradients.
  Projection frozen() const;
};

/// residual + projection(in). It may overwrite `residual`, which may be null.
Value project(Tape& tape, const Value& in, const Projection& projection, const Value& residual = {});

/// Adds `scale` times the table's row rows[i] to row i of `x`, in place. A row of -1 adds nothing.
void add_embeddings(Tape& tape, const Value& x, const Projection& table, std::vector<int64_t> rows,
                    float scale = 1);

struct Losses {
  std::vector<double> each;  // -log p(target)
  int64_t correct = 0;       // rows whose target is the likeliest; counted unless the tape records
};

/// The head and the loss in one, a block of rows at a time, so that all the logits never exist at once. On a
/// tape that records, this is where the backward pass starts: from `weight` times the sum of the losses.
Losses cross_entropy(Tape& tape, const Value& states, const Projection& head,
                     std::span<const int32_t> targets, float weight = 1);

}  // namespace grille
