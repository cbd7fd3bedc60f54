#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "grille/core/observer.h"
#include "text/formats/tokenizer_config.h"
#include "text/pipeline.h"

namespace grille::text {

/// Gathers added tokens from several files, and numbers them as the reference does: a piece of the model
/// keeps its id, and any other token takes the next one, whatever id its file states.
class AddedVocabulary {
 public:
  AddedVocabulary(const Vocabulary& vocabulary, const Observer& observer);

  /// A token that was added before takes these flags. `path` is for messages.
  void add(AddedToken token, const std::filesystem::path& path);

  /// Adds the tokens of `config`, and sets those of bos, eos, pad and mask that it names.
  void add(const TokenizerConfig& config, SpecialTokens& special);

  std::optional<Token> find(const std::string& content) const;

  /// Needs the pipeline's normalizer.
  void install(Pipeline& pipeline) const;

 private:
  const Vocabulary& vocabulary_;
  const Observer& observer_;
  std::map<std::string, AddedToken> tokens_;
  Token next_id_;
  bool has_warned_ = false;
};

}  // namespace grille::text
