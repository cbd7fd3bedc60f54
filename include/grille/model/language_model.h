#pragma once

#include <string>

#include "grille/model/model.h"
#include "grille/text/tokenizer.h"

namespace grille {

/// A model with its tokenizer.
struct LanguageModel {
  Model model;
  Tokenizer tokenizer;

  /// `source` is a hub name, a folder or a checkpoint file. `tokenizer` names one that lies elsewhere.
  static LanguageModel load(const std::string& source, const std::string& tokenizer = {},
                            const Observer& observer = {});
};

/// Where the tokenizer of `source` lies. For a checkpoint file that is beside it: tokN.bin for a vocabulary
/// of N, tokenizer.model, tokenizer.bin or tokenizer.json.
std::string find_tokenizer(const std::string& source);

}  // namespace grille
