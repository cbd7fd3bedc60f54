#pragma once

#include <map>

#include "model/forward/batch_layout.h"
#include "offered/model/trainable.h"

namespace grille {

/// What all blocks share during one forward pass.
struct Pass {
  Tape& tape;
  const ModelConfig& config;
  BatchLayout layout;
  Dropout dropout;
  int64_t visible_pairs = 0;
};

class RelativeScores;

/// Rows that go through the layers together: all the tokens, or only the outputs.
class Stream {
 public:
  /// It has no states yet.
  Stream(Pass& pass, bool of_outputs);

  /// The rows of the outputs, with their states.
  Stream outputs() const;
  int64_t rows_of(const BatchLayout::Span& span) const { return is_outputs ? span.outputs : span.rows; }
  /// Layers with the same frequencies share one.
  const Rotation& rotation(const std::vector<float>& frequencies);
  /// In place, with new draws for each call.
  void drop_out(const Value& rows);
  /// Calls each sequence's `on_layer`.
  void show(int64_t layer) const;

  Pass* pass;
  bool is_outputs;
  Value x;  // [rows, width]
  // For each row.
  std::vector<int64_t> tokens;  // -1 for a prefix token; 0 among the outputs
  std::vector<int64_t> positions;
  std::vector<int64_t> segments;
  std::shared_ptr<RelativeScores> relative;  // once a layer has needed them

 private:
  std::vector<int64_t> rope_positions_;
  std::vector<uint64_t> draws_;
  std::map<std::vector<float>, Rotation> rotations_;
};

}  // namespace grille
