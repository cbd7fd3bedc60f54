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
  /// The model's prefix tokens are rows before a sequence's own, at negative positions, unless its cache has
  /// them.
  struct Span {
    const Sequence* sequence = nullptr;
    int64_t first_row = 0;
    int64_t rows = 0;
    int64_t prefix_rows = 0;
    int64_t outputs = 0;
    /// For each layer. The last one's queries are the outputs.
    std::vector<std::shared_ptr<const Plan>> plans;
  };

  BatchLayout(const ModelConfig& config, std::span<const Sequence> batch);

  std::vector<Span> spans;
  // For each row.
  std::vector<int64_t> tokens;  // -1 for a prefix token
  std::vector<int64_t> positions;
  std::vector<int64_t> output_rows;
  bool wants_all = true;  // the outputs are all the rows, in order

 private:
  void add(const Sequence& sequence);
  void add_tokens(const Sequence& sequence, const Mask& first_mask);
  void check_cache_is_exact(const KvCache& cache, const Mask& mask, int64_t length) const;
  /// For all the span's rows, or for those that lie so far from its end.
  std::shared_ptr<const Plan> plan(const Span& span, int64_t layer, const Mask& mask,
                                   const std::vector<int64_t>* from_end);

  const ModelConfig& config_;
  /// By mask, cache, rows and keys.
  std::map<std::tuple<const masks::Node*, const KvCache*, int64_t, int64_t>, std::shared_ptr<const Plan>>
      plans_;
};

}  // namespace grille
