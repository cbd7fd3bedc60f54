#include <unicode/uchar.h>

#include <algorithm>

#include "offered/core/utf8.h"
#include "offered/io/strings.h"
#include "offered/text/unicode.h"
#include "text/normalizers/normalizer.h"

namespace grille::text {
namespace {

bool is_ideograph(char32_t character) {
  constexpr std::pair<char32_t, char32_t> blocks[] = {
      {0x4E00, 0x9FFF},   {0x3400, 0x4DBF}, {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F},
      {0x2B920, 0x2CEAF}, {0xF900, 0xFAFF}, {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(
      blocks, [&](const auto& block) { return character >= block.first && character <= block.second; });
}

Normalizer without(bool (*is_dropped)(char32_t)) {
  return [is_dropped](std::string_view text) {
    std::string kept;
    for (size_t position = 0; position < text.size();) {
      if (const char32_t character = next_character(text, position); !is_dropped(character))
        io::append_character(kept, character);
    }
    return kept;
  };
}

}  // namespace

Normalizer read_bert_normalizer(const io::KeyReader& description) {
  description.allow_only({"clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool cleans = description["clean_text"].flag();
  const bool parts_ideographs = description["handle_chinese_chars"].flag();
  std::vector<Normalizer> steps = {[=](std::string_view text) {
    std::string result;
    for (size_t position = 0; position < text.size();) {
      const char32_t character = next_character(text, position);
      const bool is_control = character != '\t' && character != '\n' && character != '\r' &&
                              had_category(character, U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK, 8);
      if (cleans && (is_control || character == 0xFFFD)) continue;
      const bool is_alone = parts_ideographs && is_ideograph(character);
      if (is_alone) result += ' ';
      io::append_character(result, cleans && class_of(character) == CharacterClass::space ? U' ' : character);
      if (is_alone) result += ' ';
    }
    return result;
  }};
  const bool lowers = description["lowercase"].flag();
  if (description["strip_accents"].flag(lowers)) {
    steps.push_back(unicode_form_normalizer("NFD"));
    steps.push_back(without([](char32_t character) { return had_category(character, U_GC_MN_MASK, 8); }));
  }
  if (lowers) steps.emplace_back(lowercase);
  return normalizer_sequence(std::move(steps));
}

Normalizer read_strip_accents(const io::KeyReader& description) {
  description.allow_only({});
  return without([](char32_t character) { return had_category(character, U_GC_M_MASK, 9); });
}

}  // namespace grille::text
