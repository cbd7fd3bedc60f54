#pragma once

#include <string>

#include "grille/infer/accuracy.h"
#include "grille/infer/tag.h"

namespace grille::report {

struct TagResults {
  std::span<const Tagging> taggings;
  std::span<const std::string> labels;
  std::optional<Accuracy> accuracy;              // of the words
  std::map<std::string, EntityCounts> entities;  // as `count_entities` gives them
};

/// Each sentence as word/label, and then the measures.
std::string tags_as_text(const TagResults& results, bool shows_sentences = true);
std::string tags_as_json(const TagResults& results);
/// One object for each sentence, with `words`, `labels` and `entities`.
std::string tags_as_json_lines(const TagResults& results);

}  // namespace grille::report
