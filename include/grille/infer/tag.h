#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "grille/model/language_model.h"

namespace grille {

/// For each sentence, the index of each word's label among the model's. A word is read at its first token by
/// a head of transformers', and else at its last. A sentence that is longer than the model runs in pieces.
std::vector<std::vector<int>> tag(const LanguageModel& language_model,
                                  std::span<const std::vector<std::string>> sentences,
                                  const std::optional<Mask>& mask = std::nullopt,
                                  const Observer& observer = {});

struct Entity {
  int64_t start = 0;  // in characters
  int64_t end = 0;
  std::string label;  // "PER", without "B-"
  double score = 0;   // the mean probability of its words' labels
};

struct Tagging {
  std::vector<std::string> words;
  std::vector<int> predictions;
  std::vector<Entity> entities;
};

/// A sentence as a text, or as words, which count as joined by spaces.
using Sentence = std::variant<std::string, std::vector<std::string>>;

/// With a head of transformers', a text's words and entities are those of its pipeline under
/// aggregation_strategy="first". For another head, words lie between spaces.
std::vector<Tagging> find_entities(const LanguageModel& language_model, std::span<const Sentence> sentences,
                                   const std::optional<Mask>& mask = std::nullopt,
                                   const Observer& observer = {});

/// Entities whose words and kind are all right, counted as conlleval and seqeval count them.
struct EntityCounts {
  int64_t gold = 0;
  int64_t predicted = 0;
  int64_t correct = 0;

  double precision() const { return share(correct, predicted); }
  double recall() const { return share(correct, gold); }
  double f1() const { return share(2 * correct, gold + predicted); }

 private:
  static double share(int64_t part, int64_t whole) {
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  }
};

/// By kind, and under the empty name for all. `gold` is for each word of all sentences; those without one are
/// passed over. It is empty unless some label starts with B- or I-.
std::map<std::string, EntityCounts> count_entities(std::span<const Tagging> taggings,
                                                   std::span<const std::optional<int>> gold,
                                                   std::span<const std::string> labels);

}  // namespace grille
