#include "offered/text/unicode.h"

#include <fmt/format.h>
#include <unicode/uchar.h>

#include <algorithm>
#include "offered/core/utf8.h"

namespace grille::text {
namespace {

struct CategoryRange {
  char32_t first;
  char32_t last;
  uint32_t mask;
};

/// Where the general categories of Unicode 16.0 differ from those of 15.0.
constexpr CategoryRange recent_ranges[] = {
    {0x897, 0x897, U_GC_MN_MASK},     {0x1B4E, 0x1B4F, U_GC_PO_MASK},   {0x1B7F, 0x1B7F, U_GC_PO_MASK},
    {0x1C89, 0x1C89, U_GC_LU_MASK},   {0x1C8A, 0x1C8A, U_GC_LL_MASK},   {0x2427, 0x2429, U_GC_SO_MASK},
    {0x2FFC, 0x2FFF, U_GC_SO_MASK},   {0x31E4, 0x31E5, U_GC_SO_MASK},   {0x31EF, 0x31EF, U_GC_SO_MASK},
    {0xA7CB, 0xA7CC, U_GC_LU_MASK},   {0xA7CD, 0xA7CD, U_GC_LL_MASK},   {0xA7DA, 0xA7DA, U_GC_LU_MASK},
    {0xA7DB, 0xA7DB, U_GC_LL_MASK},   {0xA7DC, 0xA7DC, U_GC_LU_MASK},   {0x105C0, 0x105F3, U_GC_LO_MASK},
    {0x10D40, 0x10D49, U_GC_ND_MASK}, {0x10D4A, 0x10D4D, U_GC_LO_MASK}, {0x10D4E, 0x10D4E, U_GC_LM_MASK},
    {0x10D4F, 0x10D4F, U_GC_LO_MASK}, {0x10D50, 0x10D65, U_GC_LU_MASK}, {0x10D69, 0x10D6D, U_GC_MN_MASK},
    {0x10D6E, 0x10D6E, U_GC_PD_MASK}, {0x10D6F, 0x10D6F, U_GC_LM_MASK}, {0x10D70, 0x10D85, U_GC_LL_MASK},
    {0x10D8E, 0x10D8F, U_GC_SM_MASK}, {0x10EC2, 0x10EC4, U_GC_LO_MASK}, {0x10EFC, 0x10EFC, U_GC_MN_MASK},
    {0x11380, 0x11389, U_GC_LO_MASK}, {0x1138B, 0x1138B, U_GC_LO_MASK}, {0x1138E, 0x1138E, U_GC_LO_MASK},
    {0x11390, 0x113B5, U_GC_LO_MASK}, {0x113B7, 0x113B7, U_GC_LO_MASK}, {0x113B8, 0x113BA, U_GC_MC_MASK},
    {0x113BB, 0x113C0, U_GC_MN_MASK}, {0x113C2, 0x113C2, U_GC_MC_MASK}, {0x113C5, 0x113C5, U_GC_MC_MASK},
    {0x113C7, 0x113CA, U_GC_MC_MASK}, {0x113CC, 0x113CD, U_GC_MC_MASK}, {0x113CE, 0x113CE, U_GC_MN_MASK},
    {0x113CF, 0x113CF, U_GC_MC_MASK}, {0x113D0, 0x113D0, U_GC_MN_MASK}, {0x113D1, 0x113D1, U_GC_LO_MASK},
    {0x113D2, 0x113D2, U_GC_MN_MASK}, {0x113D3, 0x113D3, U_GC_LO_MASK}, {0x113D4, 0x113D5, U_GC_PO_MASK},
    {0x113D7, 0x113D8, U_GC_PO_MASK}, {0x113E1, 0x113E2, U_GC_MN_MASK}, {0x116D0, 0x116E3, U_GC_ND_MASK},
    {0x1171E, 0x1171E, U_GC_MC_MASK}, {0x11BC0, 0x11BE0, U_GC_LO_MASK}, {0x11BE1, 0x11BE1, U_GC_PO_MASK},
    {0x11BF0, 0x11BF9, U_GC_ND_MASK}, {0x11F5A, 0x11F5A, U_GC_MN_MASK}, {0x13460, 0x143FA, U_GC_LO_MASK},
    {0x16100, 0x1611D, U_GC_LO_MASK}, {0x1611E, 0x16129, U_GC_MN_MASK}, {0x1612A, 0x1612C, U_GC_MC_MASK},
    {0x1612D, 0x1612F, U_GC_MN_MASK}, {0x16130, 0x16139, U_GC_ND_MASK}, {0x16D40, 0x16D42, U_GC_LM_MASK},
    {0x16D43, 0x16D6A, U_GC_LO_MASK}, {0x16D6B, 0x16D6C, U_GC_LM_MASK}, {0x16D6D, 0x16D6F, U_GC_PO_MASK},
    {0x16D70, 0x16D79, U_GC_ND_MASK}, {0x18CFF, 0x18CFF, U_GC_LO_MASK}, {0x1CC00, 0x1CCEF, U_GC_SO_MASK},
    {0x1CCF0, 0x1CCF9, U_GC_ND_MASK}, {0x1CD00, 0x1CEB3, U_GC_SO_MASK}, {0x1E5D0, 0x1E5ED, U_GC_LO_MASK},
    {0x1E5EE, 0x1E5EF, U_GC_MN_MASK}, {0x1E5F0, 0x1E5F0, U_GC_LO_MASK}, {0x1E5F1, 0x1E5FA, U_GC_ND_MASK},
    {0x1E5FF, 0x1E5FF, U_GC_PO_MASK}, {0x1F8B2, 0x1F8BB, U_GC_SO_MASK}, {0x1F8C0, 0x1F8C1, U_GC_SO_MASK},
    {0x1FA89, 0x1FA89, U_GC_SO_MASK}, {0x1FA8F, 0x1FA8F, U_GC_SO_MASK}, {0x1FABE, 0x1FABE, U_GC_SO_MASK},
    {0x1FAC6, 0x1FAC6, U_GC_SO_MASK}, {0x1FADC, 0x1FADC, U_GC_SO_MASK}, {0x1FADF, 0x1FADF, U_GC_SO_MASK},
    {0x1FAE9, 0x1FAE9, U_GC_SO_MASK}, {0x1FBCB, 0x1FBEF, U_GC_SO_MASK}, {0x2EBF0, 0x2EE5D, U_GC_LO_MASK},
};

uint32_t category_mask(char32_t character) {
  const uint32_t mask = U_GET_GC_MASK(character);
  if (mask != U_GC_CN_MASK) return mask;
  const auto* range = std::ranges::lower_bound(recent_ranges, character, {}, &CategoryRange::last);
  return range != std::end(recent_ranges) && range->first <= character ? range->mask : mask;
}

}  // namespace

CharacterClass class_of_non_ascii(char32_t character) {
  const uint32_t mask = category_mask(character);
  if ((mask & U_GC_L_MASK) != 0) return CharacterClass::letter;
  if ((mask & U_GC_N_MASK) != 0) return CharacterClass::number;
  return (mask & U_GC_Z_MASK) != 0 || character == 0x85 ? CharacterClass::space : CharacterClass::other;
}

bool is_punctuation(char32_t character) {
  return character < 0x80
             ? character > ' ' && character < 0x7F && class_of(character) == CharacterClass::other
             : had_category(character, U_GC_P_MASK, 8);
}

bool had_category(char32_t character, uint32_t categories, int version) {
  // Those that have moved to another category since Unicode 8.
  constexpr std::pair<char32_t, uint32_t> moved[] = {{0x166D, U_GC_PO_MASK}, {0x111C9, U_GC_PO_MASK},
                                                     {0x1734, U_GC_MN_MASK}, {0x1CF2, U_GC_MC_MASK},
                                                     {0x1CF3, U_GC_MC_MASK}, {0xA9BD, U_GC_MC_MASK}};
  uint32_t own = U_GET_GC_MASK(static_cast<UChar32>(character));
  for (const auto& [code, category] : moved) own = character == code ? category : own;
  if (version < 9 && (character == 0x1885 || character == 0x1886)) own = U_GC_LO_MASK;
  if ((own & categories) == 0) return false;
  UVersionInfo age;
  u_charAge(static_cast<UChar32>(character), age);
  return age[0] <= version;
}

bool is_numeric(char32_t character) {
  // The reference asks Rust's standard library here, which has the numbers of Unicode 17 too.
  return class_of(character) == CharacterClass::number || (character >= 0x11DE0 && character <= 0x11DE9) ||
         (character >= 0x16FF4 && character <= 0x16FF6);
}

bool is_word_character(char32_t character) {
  return (category_mask(character) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK)) != 0 ||
         u_isUAlphabetic(character) || u_hasBinaryProperty(character, UCHAR_JOIN_CONTROL);
}

std::optional<std::string> category_set(std::string_view name, bool negated) {
  const int32_t mask = u_getPropertyValueEnum(UCHAR_GENERAL_CATEGORY_MASK, std::string(name).c_str());
  if (mask == UCHAR_INVALID_CODE) return std::nullopt;
  std::string all;
  std::string members;
  for (const CategoryRange& range : recent_ranges) {
    const std::string written =
        fmt::format("\\x{{{:X}}}-\\x{{{:X}}}", uint32_t{range.first}, uint32_t{range.last});
    all += written;
    if ((range.mask & mask) != 0) members += written;
  }
  return fmt::format("[{}[\\p{{gc={}}}--[{}]]{}]", negated ? "^" : "", name, all, members);
}

size_t spaces_begin(std::string_view text, size_t position, size_t earliest) {
  while (position > earliest && class_of(character_before(text, position)) == CharacterClass::space) {
    previous_character(text, position);
  }
  return position;
}

size_t spaces_end(std::string_view text, size_t position) {
  while (position < text.size() && class_of(character_at(text, position)) == CharacterClass::space) {
    next_character(text, position);
  }
  return position;
}

}  // namespace grille::text
