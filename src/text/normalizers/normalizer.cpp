#include "text/normalizers/normalizer.h"

#include "offered/text/unicode.h"

namespace grille::text {
namespace {

/// Appends the bytes [begin, end) of `text` as they are.
void copy_part(std::string_view text, size_t begin, size_t end, std::string& result, Origins* origins) {
  if (origins == nullptr) return void(result += text.substr(begin, end - begin));
  for (size_t next = begin; begin < end; begin = next) {
    next_character(text, next);
    mark_origin(origins, result += text.substr(begin, next - begin), {begin, next});
  }
}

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
  return [left = description["strip_left"].flag(), right = description["strip_right"].flag()](
             std::string_view text, Origins* origins) {
    const size_t begin = left ? spaces_end(text, 0) : 0;
    const size_t end = right ? spaces_begin(text, text.size(), begin) : text.size();
    std::string result;
    copy_part(text, begin, end, result, origins);
    return result;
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
    {"Nmt", read_nmt},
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
  return [steps = std::move(steps)](std::string_view text, Origins* origins) {
    std::string result = steps[0](text, origins);
    for (const Normalizer& step : std::span(steps).subspan(1)) {
      Origins own;
      result = step(result, origins == nullptr ? nullptr : &own);
      if (origins == nullptr) continue;
      for (ByteRange& range : own) range = {(*origins)[range.begin].begin, (*origins)[range.end - 1].end};
      *origins = std::move(own);
    }
    return result;
  };
}

Normalizer prepend_normalizer(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text, Origins* origins) {
    if (text.empty()) return std::string();
    std::string result = prefix;
    size_t first_end = 0;
    next_character(text, first_end);
    mark_origin(origins, result, {0, first_end});
    copy_part(text, 0, text.size(), result, origins);
    return result;
  };
}

Normalizer replace_normalizer(Pattern pattern, std::string content) {
  return
      [pattern = std::move(pattern), content = std::move(content)](std::string_view text, Origins* origins) {
        if (text.empty() && origins != nullptr) return std::string();
        std::string result;
        result.reserve(text.size());
        size_t copied = 0;
        pattern(text, [&](size_t begin, size_t end) {
          copy_part(text, copied, begin, result, origins);
          // As in the reference, it stands for the match's last character.
          size_t last = end;
          if (last > 0) previous_character(text, last);
          mark_origin(origins, result += content, {last, std::max<size_t>(end, 1)});
          copied = end;
        });
        copy_part(text, copied, text.size(), result, origins);
        return result;
      };
}

}  // namespace grille::text
