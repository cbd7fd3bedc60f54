#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "grille/model/model.h"
#include "offered/infer/layer_masks.h"

namespace grille {

/// Gives the last states of many texts, and runs each common prefix once.
class SharedPasses {
 public:
  struct Text {
    std::span<const Token> tokens;
    int64_t first_read = 0;  // the states from this token on are wanted
    int64_t item = 0;        // the row or question that it belongs to
  };
  struct Reader {
    int64_t text = 0;  // its number among those added
    int64_t token = 0;
  };
  /// The states of a pass, and who wants each.
  using Visit = std::function<void(const Tensor& states, std::span<const std::vector<Reader>> readers)>;

  SharedPasses(const Model& model, LayerMasks masks) : model_(model), masks_(std::move(masks)) {}

  /// Whether it can run the first `tokens` of a text of `length`, which the masks must fit. They have to be
  /// causal.
  bool takes(int64_t tokens, int64_t length);
  /// The tokens must outlive the passes.
  void add(const Text& text) { texts_.push_back(text); }

  /// A pass has at most `most_items`. `on_progress` gets the share that is done.
  void run(int64_t most_items, bool shares, const std::function<void(double)>& on_progress,
           const Visit& visit) const;

 private:
  const Model& model_;
  LayerMasks masks_;
  std::vector<Text> texts_;
  std::map<std::pair<int64_t, int64_t>, bool> is_causal_;
};

}  // namespace grille
