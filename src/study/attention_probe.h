#pragma once

#include "grille/model/language_model.h"
#include "study/measurement.h"

namespace grille::study {

/// Where a model's attention goes, over the first sequences that it is given.
class AttentionProbe {
 public:
  explicit AttentionProbe(const LanguageModel& language_model);

  void add(const Sequence& given);
  /// Adds the scores, and a map for each layer and each of its heads.
  void finish(Measurement& found) const;

 private:
  bool is_punctuation(Token token) const;

  const LanguageModel& language_model_;
  int64_t tokens_ = 0;
  // Sums over layers, heads and all rows but the first, which under a causal mask has no choice.
  double rows_ = 0;
  double first_ = 0;
  double punctuation_ = 0;
  double total_ = 0;
  std::vector<double> maps_;   // [layers, heads, grid_side, grid_side]
  std::vector<double> reach_;  // for each position, the sequences that have it
};

}  // namespace grille::study
