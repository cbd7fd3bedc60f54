#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "grille/mask/plan.h"
#include "grille/model/model.h"

namespace grille {

/// Where the sequences of a ragged batch lie, with their positions and plans. Making one checks the batch.
class BatchLayout {
 public:
  using Plans = std::vector<std::shared_ptr<const Plan>>;

  /// The model's prefix tokens are rows before a sequence's own, at negative positions, unless its cache has
  /// them. Its memory lies there too, but only as keys.
  struct Span {
    const Sequence* sequence = nullptr;
    int64_t first_row = 0;
    int64_t rows = 0;
    int64_t prefix_rows = 0;
    int64_t memory_rows = 0;
    int64_t outputs = 0;
    // For each layer.
    Plans plans;  // of all its rows
                  // Of the outputs: under the query masks if there are some, else for the last layer only.
    Plans output_plans;
  };

  BatchLayout(const ModelConfig& config, std::span<const Sequence> batch);

  std::vector<Span> spans;
  // For each row.
  std::vector<int64_t> tokens;  // -1 for a prefix token
  std::vector<int64_t> positions;
  std::vector<int64_t> segments;
  std::vector<int64_t> output_rows;
  bool wants_all = true;  // the outputs are all the rows, in order
  bool has_queries = false;
  bool has_segments = false;

 private:
  /// The mask, the cache, the rows, and the keys before those.
  using PlanKey = std::tuple<const masks::Node*, const KvCache*, int64_t, int64_t>;
  static PlanKey plan_key(const Span& span, int64_t layer, const Mask& mask);
  void check(const Sequence& sequence) const;
  void add(const Sequence& sequence);
  void add_tokens(const Sequence& sequence, const Mask& first_mask);
  void check_cache_is_exact(const KvCache& cache, const Mask& mask, int64_t length) const;
  /// The mask over all the keys that a layer has, and their number.
  std::pair<Mask, int64_t> over_keys(const Span& span, int64_t layer, const Mask& mask) const;
  std::shared_ptr<const Plan> plan_rows(const Span& span, int64_t layer, const Mask& mask);
  std::shared_ptr<const Plan> plan_outputs(const Span& span, int64_t layer, const Mask& mask,
                                           std::vector<int64_t> from_end);

  const ModelConfig& config_;
  std::map<PlanKey, std::shared_ptr<const Plan>> plans_;
  std::map<std::pair<PlanKey, std::vector<int64_t>>, std::shared_ptr<const Plan>> output_plans_;
};

}  // namespace grille
