#include "text/normalizers/normalizer.h"

#include "offered/text/unicode.h"

namespace grille::text {
namespace {

Normalizer read_prepend(const io::KeyReader& description) {
  description.allow_only({"prepend"});
  return prepend_normalizer(std::string(description["prepend"].text()));
}

Normalizer read_replace(const io::KeyReader& description) {
  description.allow_only({"pattern", "content"});
  return replace_normalizer(read_pattern(description["pattern"]), std::string(description["content"].text()));
}

Normalizer read_strip(const io::KeyReader& description) {
  description.allow_only({"strip_left", "strip_right"});
  return [left = description["strip_left"].flag(),
          right = description["strip_right"].flag()](std::string_view text) {
    const size_t begin = left ? spaces_end(text, 0) : 0;
    const size_t end = right ? spaces_begin(text, text.size(), begin) : text.size();
    return std::string(text.substr(begin, end - begin));
  };
}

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

Normalizer prepend_normalizer(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text) {
    return text.empty() ? std::string() : prefix + std::string(text);
  };
}

Normalizer replace_normalizer(Pattern pattern, std::string content) {
  return [pattern = std::move(pattern), content = std::move(content)](std::string_view text) {
    std::string result;
    result.reserve(text.size());
    size_t copied = 0;
    pattern(text, [&](size_t begin, size_t end) {
      result.append(text.substr(copied, begin - copied)).append(content);
      copied = end;
    });
    result.append(text.substr(copied));
    return result;
  };
}

}  // namespace grille::text
