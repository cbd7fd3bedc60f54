#include <unicode/ubrk.h>
#include <unicode/utext.h>

#include <optional>

#include "offered/core/fail.h"
#include "offered/core/utf8.h"
#include "offered/io/digest.h"
#include "offered/io/strings.h"
#include "text/formats/sentencepiece_outline.h"
#include "text/normalizers/normalizer.h"

namespace grille::text {
namespace {

/// SentencePiece's table of replacements, which `is_sound_charsmap` describes.
class Charsmap {
 public:
  explicit Charsmap(std::string table) : table_(std::move(table)) {}

  /// The replacement of the shortest start of `text` that has one.
  std::optional<std::string_view> find(std::string_view text) const {
    size_t node = darts_offset(word(1));
    for (const char letter : text) {
      node ^= static_cast<uint8_t>(letter);
      const uint32_t unit = word(node + 1);
      if (letter == '\0' || (unit & 0x800000FFU) != static_cast<uint8_t>(letter)) break;
      node ^= darts_offset(unit);
      if ((unit & 0x100) == 0) continue;
      const std::string_view replacement = &table_[4 + word(0) + (word(node + 1) & 0x7FFFFFFFU)];
      if (io::valid_length(replacement) < replacement.size())
        fail("tokenizer: its precompiled_charsmap is damaged.");
      return replacement;
    }
    return std::nullopt;
  }

 private:
  uint32_t word(size_t index) const { return word_at(table_, index); }

  std::string table_;
};

// The reference looks up each short grapheme whole, and then each character.
std::string replace_graphemes(const Charsmap& map, std::string_view text, Origins* origins) {
  UErrorCode status = U_ZERO_ERROR;
  thread_local const icu::LocalUBreakIteratorPointer breaks(
      ubrk_open(UBRK_CHARACTER, "", nullptr, 0, &status));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it gets the size
  const icu::LocalUTextPointer source(utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  if (breaks.isValid()) ubrk_setUText(breaks.getAlias(), source.getAlias(), &status);
  if (U_FAILURE(status) || breaks.isNull())
    fail("tokenizer: ICU cannot find graphemes: {}", u_errorName(status));
  std::string result;
  for (size_t begin = 0; begin < text.size();) {
    const auto end = static_cast<size_t>(ubrk_next(breaks.getAlias()));
    const std::optional<std::string_view> whole =
        end - begin < 6 ? map.find(text.substr(begin, end - begin)) : std::nullopt;
    if (whole) {
      size_t first_end = begin;
      next_character(text, first_end);
      mark_origin(origins, result += *whole, {begin, first_end});
    }
    for (size_t next = begin; !whole && next < end; begin = next) {
      next_character(text, next);
      result += map.find(text.substr(begin, next - begin)).value_or(text.substr(begin, next - begin));
      mark_origin(origins, result, {begin, next});
    }
    begin = end;
  }
  return result;
}

}  // namespace

Normalizer read_precompiled(const io::KeyReader& description) {
  description.allow_only({"precompiled_charsmap"});
  std::optional<std::string> table = io::from_base64(description["precompiled_charsmap"].text(""));
  if (!table || !is_sound_charsmap(*table)) description["precompiled_charsmap"].refuse("is damaged");
  if (table->empty()) return {};
  return [map = Charsmap(std::move(*table))](std::string_view text, Origins* origins) {
    return replace_graphemes(map, text, origins);
  };
}

}  // namespace grille::text
