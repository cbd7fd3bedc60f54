#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "grille/mask/plan.h"
#include "model/keys/key_source.h"

namespace grille {

/// Where the sequences of a ragged batch lie, with their positions and plans. Making one checks the batch.
///
/// Activations have a row for each token, one sequence after another. Of one sequence, a layer has:
///
///     keys:  [ remembered states | prefix tokens | cached tokens that are still held | new tokens ]
///     rows:                      [ prefix tokens, unless cached ]                    [ new tokens ]
class BatchLayout {
 public:
  using Plans = std::vector<std::shared_ptr<const Plan>>;  // for each layer

  struct Span {
    const Sequence* sequence = nullptr;
    std::unique_ptr<KeySource> keys;
    int64_t first_row = 0;
    int64_t rows = 0;
    int64_t prefix_rows = 0;  // among those, at negative positions
    int64_t state_rows = 0;   // remembered; they are keys but no rows
    int64_t outputs = 0;
    Plans plans;         // with all its rows as the queries
    Plans output_plans;  // with the outputs: under the query masks if there are some, else in the last layer
                         // only
  };

  BatchLayout(const Architecture& model, std::span<const Sequence> batch);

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
  /// The mask, the rows, what the source of the keys adds, and the depths.
  using PlanKey = std::tuple<const masks::Node*, int64_t, std::pair<const void*, int64_t>, const int64_t*>;

  void check(const Sequence& sequence) const;
  void add(const Sequence& sequence);
  void add_tokens(const Span& span, const Mask& first_mask);
  std::pair<Mask, int64_t> over_keys(const Span& span, int64_t layer, const Mask& mask) const;
  static PlanKey plan_key(const Span& span, int64_t layer, const Mask& mask);
  std::shared_ptr<const Plan> make_plan(const Span& span, const Mask& mask, const Extent& extent) const;
  std::shared_ptr<const Plan> plan_rows(const Span& span, int64_t layer, const Mask& mask);
  std::shared_ptr<const Plan> plan_outputs(const Span& span, int64_t layer, const Mask& mask,
                                           std::vector<int64_t> from_end);

  const Architecture& model_;
  const ModelConfig& config_;
  // Layers repeat their masks, and sequences their lengths, so most plans are made once and shared.
  std::map<PlanKey, std::shared_ptr<const Plan>> plans_;
  std::map<std::pair<PlanKey, std::vector<int64_t>>, std::shared_ptr<const Plan>> output_plans_;
};

}  // namespace grille
