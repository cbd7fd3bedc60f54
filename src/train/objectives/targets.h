#pragma once

#include <optional>
#include <span>
#include <vector>

#include "grille/core/random.h"
#include "offered/infer/layer_masks.h"
#include "train/objectives/text_objective.h"

namespace grille::train {

/// What the masked and the permutation objective share: each sequence lies between the tokenizer's special
/// tokens, and some of its others are drawn as targets.
class ClozeObjective : public TextObjective {
 public:
  using TextObjective::TextObjective;

  std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer, io::Labels labels,
                                    CorpusWriter& corpus) const override;
  void prepare(const Task& task) override;
  Cutting cutting(int64_t length, const Corpus& /*corpus*/) const override;

 protected:
  /// Ascending, and empty only if all tokens are special.
  std::vector<int64_t> draw_targets(std::span<const Token> tokens, Random& random) const;

  const Tokenizer* tokenizer_ = nullptr;
  std::optional<LayerMasks> masks_;
};

}  // namespace grille::train
