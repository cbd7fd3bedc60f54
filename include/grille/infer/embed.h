#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/model/language_model.h"

/// Vectors for texts, and scores for pairs of them, as sentence-transformers gives.
namespace grille {

struct SentenceHead;

struct EmbedOptions {
  /// What goes before each text: this, or the folder's prompt of that name, or its default one.
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_name;
  std::optional<int64_t> length;  // in place of the folder's
  std::optional<int64_t> width;   // keeps only the first numbers of each vector
  bool normalize = false;         // to a length of 1, last of all
  bool literal = false;           // a special token's spelling in a text is plain text
  std::optional<Mask> mask;
};

struct Embeddings {
  Tensor vectors;            // f32 [texts, width]
  std::vector<int64_t> cut;  // the texts that lost their end
};

/// A model with the modules of its sentence-transformers folder. Any number of threads may use one.
class Embedder {
 public:
  /// `source` is what the model was loaded from. Without modules it takes the mean of the states, or for a
  /// causal language model the last, and warns.
  Embedder(LanguageModel language_model, const std::string& source, const Observer& observer = {});

  // Both throw what `embed` would about the options.
  int64_t width(const EmbedOptions& options = {}) const;
  int64_t length(const EmbedOptions& options = {}) const;

  /// A text's vector has the same bits alone and in any batch. It gives no warning of `cut`: see `say_cut`.
  Embeddings embed(std::span<const std::string> texts, const EmbedOptions& options = {},
                   const Observer& observer = {}) const;

 private:
  std::string prompt_for(const EmbedOptions& options) const;

  LanguageModel language_model_;
  std::shared_ptr<const SentenceHead> head_;
};

/// Warns, if there are any, that these of `total` texts were longer than `length`.
void say_cut(std::span<const int64_t> cut, int64_t total, int64_t length, const Observer& observer);

struct RerankOptions {
  std::optional<int64_t> length;  // of a pair; by default the model's
  bool literal = false;
  std::optional<Mask> mask;
};

struct Reranking {
  std::vector<float> scores;  // the head's raw ones, in the texts' order
  std::vector<int64_t> cut;
};

/// Scores each text against its query. There is one query, or one for each text.
Reranking rerank(const LanguageModel& language_model, std::span<const std::string> queries,
                 std::span<const std::string> texts, const RerankOptions& options = {},
                 const Observer& observer = {});

}  // namespace grille
