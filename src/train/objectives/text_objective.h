#pragma once

#include "train/objectives/objective.h"

namespace grille::train {

/// An objective that learns from text alone.
class TextObjective : public Objective {
 public:
  using Objective::Objective;

  /// What goes around each document.
  struct Around {
    std::vector<Token> before;
    std::vector<Token> after;
  };

  TextSource text_of(const std::string& path) const override;

 protected:
  void tokenize_between(const std::string& path, const Tokenizer& tokenizer, const Around& around,
                        CorpusWriter& corpus) const;
  /// Throws with the `path` of a leak, or warns if the recipe allows one.
  void refuse_leak(const std::string& path) const;
};

}  // namespace grille::train
