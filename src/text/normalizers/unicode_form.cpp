#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <algorithm>

#include "offered/core/fail.h"
#include "offered/core/utf8.h"
#include "offered/io/strings.h"
#include "text/normalizers/normalizer.h"

namespace grille::text {
namespace {

/// ICU orders combining marks by insertion, which is quadratic, so longer runs are sorted beforehand.
constexpr size_t longest_unsorted_run = 32;

struct Form {
  const icu::Normalizer2* wanted;
  const icu::Normalizer2* decomposed;
};

/// The reference's tables are those of Unicode 9, so it passes later characters through untouched.
bool is_unknown_to_reference(char32_t character) {
  UVersionInfo age;
  u_charAge(character, age);
  return age[0] > 9;
}

std::string decompose(const icu::Normalizer2& form, std::string_view text) {
  std::u32string characters;
  icu::UnicodeString parts;
  for (size_t position = 0; position < text.size();) {
    const UChar32 character = next_character(text, position);
    if (!form.getDecomposition(character, parts)) parts.setTo(character);
    for (int32_t i = 0; i < parts.length(); i = parts.moveIndex32(i, 1)) {
      characters += static_cast<char32_t>(parts.char32At(i));
    }
  }
  const auto combining_class = [&](char32_t character) { return form.getCombiningClass(character); };
  for (auto begin = characters.begin(); begin != characters.end();) {
    const auto end = std::ranges::find(begin, characters.end(), 0, combining_class);
    std::ranges::stable_sort(begin, end, {}, combining_class);
    begin = end == begin ? end + 1 : end;
  }
  std::string result;
  for (const char32_t character : characters) io::append_character(result, character);
  return result;
}

std::string normalize(const Form& form, std::string_view text) {
  std::string result;
  icu::StringByteSink<std::string> sink(&result, text.size());
  size_t done = 0;
  size_t run = 0;
  bool has_long_run = false;
  const auto normalize_up_to = [&](size_t end) {
    const std::string_view span = text.substr(done, end - done);
    const std::string sorted = has_long_run ? decompose(*form.decomposed, span) : "";
    UErrorCode status = U_ZERO_ERROR;
    form.wanted->normalizeUTF8(0, has_long_run ? sorted : span, sink, nullptr, status);
    if (U_FAILURE(status)) fail("tokenizer: cannot normalize the text: {}", u_errorName(status));
    has_long_run = false;
  };
  for (size_t position = 0; position < text.size();) {
    const size_t start = position;
    const char32_t character = next_character(text, position);
    run = character < 0x80 || form.decomposed->hasBoundaryBefore(character) ? 0 : run + 1;
    has_long_run = has_long_run || run > longest_unsorted_run;
    if (character >= 0x80 && is_unknown_to_reference(character)) {
      normalize_up_to(start);
      io::append_character(result, character);
      done = position;
    }
  }
  normalize_up_to(text.size());
  return result;
}

// Characters that combine or change places all count as the first of them, as in the reference.
std::string normalize_with_origins(const Form& form, std::string_view text, Origins& origins) {
  std::string result;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const size_t before = result.size();
    for (size_t start = begin;
         end < text.size() && (end == begin || !form.wanted->hasBoundaryBefore(character_at(text, end)));
         start = end) {
      next_character(text, end);
      mark_origin(&origins, result += normalize(form, text.substr(start, end - start)), {start, end});
    }
    const std::string together = normalize(form, text.substr(begin, end - begin));
    if (std::string_view(result).substr(before) == together) continue;
    const ByteRange first = origins[before];
    origins.resize(before);
    mark_origin(&origins, result.erase(before) += together, first);
  }
  return result;
}

}  // namespace

Normalizer read_unicode_form(const io::KeyReader& description) {
  description.allow_only({});
  return unicode_form_normalizer(description["type"].text());
}

Normalizer unicode_form_normalizer(std::string_view name) {
  const char* table = name.starts_with("NFK") ? "nfkc" : "nfc";
  const UNormalization2Mode mode = name.ends_with('C') ? UNORM2_COMPOSE : UNORM2_DECOMPOSE;
  UErrorCode status = U_ZERO_ERROR;
  const Form form{.wanted = icu::Normalizer2::getInstance(nullptr, table, mode, status),
                  .decomposed = icu::Normalizer2::getInstance(nullptr, table, UNORM2_DECOMPOSE, status)};
  if (U_FAILURE(status)) fail("tokenizer: {} needs data that ICU lacks: {}", name, u_errorName(status));
  return [form](std::string_view text, Origins* origins) {
    return origins == nullptr ? normalize(form, text) : normalize_with_origins(form, text, *origins);
  };
}

}  // namespace grille::text
