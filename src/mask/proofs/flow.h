#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "grille/mask/check.h"
#include "grille/mask/plan.h"

namespace grille::masks {

/// A number for each position. Every question about reach is asked as "what is the largest number that gets
/// here?", which one layer answers in time that follows its plan, not its pairs.
using Labels = std::vector<int32_t>;
constexpr int32_t no_label = INT32_MIN;

/// One layer's mask on one batch row, with its heads taken together.
class Flow {
 public:
  Flow(std::shared_ptr<const Plan> plan, int64_t batch_row);

  /// For each query, the largest label of the keys that it sees.
  Labels to_queries(const Labels& keys) const;
  /// For each key, the largest label of the queries that see it.
  Labels to_keys(const Labels& queries) const;

  /// For each query, whether some head shows it nothing.
  std::vector<bool> empty_rows() const;
  /// A key that `reader` sees and that has the label `wanted`; there must be one. The layer is left 0.
  Hop hop_to(int64_t reader, const Labels& keys, int32_t wanted) const;

 private:
  std::shared_ptr<const Plan> plan_;
  int64_t batch_row_;
  std::vector<const Pattern*> patterns_;  // the distinct ones
};

/// A flow for each layer. Layers with one mask share it.
using Layers = std::vector<std::shared_ptr<const Flow>>;

/// Raises each label to the other's; false if none changed.
bool raise(Labels& labels, const Labels& other);

/// A stack's input labels carried through its layers.
class Carrier {
 public:
  explicit Carrier(Labels input) : labels_(std::move(input)) {}

  const Labels& labels() const { return labels_; }
  void pass(const Flow& layer);

 private:
  Labels labels_;
  std::vector<const Flow*> settled_;  // layers that are known to change nothing now
};

MaskFacts find_facts(const Layers& layers, int64_t length);

}  // namespace grille::masks
