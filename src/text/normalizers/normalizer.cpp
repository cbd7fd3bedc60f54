#include "text/normalizers/normalizer.h"

namespace grille::text {
namespace {

Normalizer read_normalizer_sequence(const io::KeyReader& description) {
  description.allow_only({"normalizers"});
  std::vector<Normalizer> steps;
  for (const io::KeyReader& step : description["normalizers"].items()) {
    if (Normalizer normalizer = read_normalizer(step)) steps.push_back(std::move(normalizer));
  }
  return normalizer_sequence(std::move(steps));
}

constexpr std::pair<std::string_view, Normalizer (*)(const io::KeyReader&)> normalizer_readers[] = {
    {"BertNormalizer", read_bert_normalizer},
    {"Precompiled", read_precompiled},
    {"Strip", read_strip},
    {"StripAccents", read_strip_accents},
    {"Lowercase", read_lowercase},
    {"NFC", read_unicode_form},
    {"NFD", read_unicode_form},
    {"NFKC", read_unicode_form},
    {"NFKD", read_unicode_form},
    {"Prepend", read_prepend},
    {"Replace", read_replace},
    {"Sequence", read_normalizer_sequence},
};

}  // namespace

Normalizer read_normalizer(const io::KeyReader& description) {
  if (description.is_null()) return {};
  return description["type"].choose(normalizer_readers)(description);
}

Normalizer normalizer_sequence(std::vector<Normalizer> steps) {
  if (steps.empty()) return {};
  return [steps = std::move(steps)](std::string_view text) {
    std::string result(text);
    for (const Normalizer& step : steps) result = step(result);
    return result;
  };
}

}  // namespace grille::text
