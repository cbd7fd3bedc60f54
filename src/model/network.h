#pragma once

#include <atomic>

#include "model/blocks/attention.h"
#include "model/blocks/embedding.h"
#include "model/blocks/feed_forward.h"
#include "model/heads/head.h"

namespace grille {

struct Layer {
  /// `in` is what `attention.enter` gave for this stream.
  void run(Stream& stream, const Value& in, const KeysAndValues& keys) const {
    attention.run(stream, in, keys);
    if (feed_forward) feed_forward->run(stream);
  }

  Attention attention;
  std::optional<FeedForward> feed_forward;
};

/// An architecture with its weights, frozen or learning.
struct Network {
  /// Throws unless it takes all the weights.
  Network(Architecture architecture, WeightReader& weights);

  Architecture spec;
  Embedding embedding;
  std::vector<Layer> layers;
  Norm final_norm;
  Head head;
  mutable std::atomic<int64_t> visible_pairs = 0;  // in all forward passes so far
};

/// `Model::last_states`, on a tape.
Value forward(Tape& tape, const Network& network, std::span<const Sequence> batch,
              const Dropout& dropout = {});
/// The query stream's states after the last layer.
Value run_two_streams(Pass& pass, const Network& network);

}  // namespace grille
