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
  /// A PEFT adapter on `base`, in place of the model that it names.
  static LanguageModel load_adapter(const std::string& adapter, const std::string& base,
                                    const std::string& tokenizer = {}, const Observer& observer = {});
  static LanguageModel load_with(const std::string& source, const LoadOptions& options,
                                 const Observer& observer = {});
};

/// Where the tokenizer of `source` lies. For a checkpoint file that is beside it: tokN.bin for a vocabulary
/// of N, tokenizer.model, tokenizer.bin or tokenizer.json. An adapter that has none uses its base's.
std::string find_tokenizer(const std::string& source, const Observer& observer = {});

}  // namespace grille
