#include <unicode/uchar.h>

#include <algorithm>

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
  return character_normalizer([is_dropped](char32_t character, std::string& kept) {
    if (!is_dropped(character)) io::append_character(kept, character);
  });
}

}  // namespace

Normalizer read_bert_normalizer(const io::KeyReader& description) {
  description.allow_only({"clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool cleans = description["clean_text"].flag();
  const bool parts_ideographs = description["handle_chinese_chars"].flag();
  std::vector<Normalizer> steps = {character_normalizer([=](char32_t character, std::string& result) {
    if (character >= ' ' && character < 0x7F) return result.push_back(static_cast<char>(character));
    const bool is_control = character != '\t' && character != '\n' && character != '\r' &&
                            had_category(character, U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK, 8);
    if (cleans && (is_control || character == 0xFFFD)) return;
    const bool is_alone = parts_ideographs && is_ideograph(character);
    if (is_alone) result += ' ';
    io::append_character(result, cleans && class_of(character) == CharacterClass::space ? U' ' : character);
    if (is_alone) result += ' ';
  })};
  const bool lowers = description["lowercase"].flag();
  if (description["strip_accents"].flag(lowers)) {
    steps.push_back(unicode_form_normalizer("NFD"));
    steps.push_back(without(
        [](char32_t character) { return character >= 0x80 && had_category(character, U_GC_MN_MASK, 8); }));
  }
  if (lowers) steps.push_back(lowercase_normalizer());
  return normalizer_sequence(std::move(steps));
}

Normalizer read_strip_accents(const io::KeyReader& description) {
  description.allow_only({});
  return without([](char32_t character) { return had_category(character, U_GC_M_MASK, 9); });
}

Normalizer read_nmt(const io::KeyReader& description) {
  description.allow_only({});
  return character_normalizer([](char32_t character, std::string& result) {
    constexpr std::u32string_view spaces =
        U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
    if (spaces.find(character) != spaces.npos) return result.push_back(' ');
    const bool is_control =
        (character > 0 && character < 0x20) || character == 0x7F || character == 0x8F || character == 0x9F;
    if (!is_control) io::append_character(result, character);
  });
}

}  // namespace grille::text
