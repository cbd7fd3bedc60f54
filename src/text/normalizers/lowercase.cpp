#include <unicode/uchar.h>

#include "offered/core/utf8.h"
#include "offered/io/strings.h"
#include "text/normalizers/normalizer.h"

namespace grille::text {

// The reference maps each character alone, so a final sigma gets no form of its own.
std::string lowercase(std::string_view text) {
  constexpr char32_t dotted_capital_i = 0x130;  // the one that becomes two characters
  std::string lower;
  for (size_t position = 0; position < text.size();) {
    const char32_t character = next_character(text, position);
    io::append_character(lower, u_tolower(static_cast<UChar32>(character)));
    if (character == dotted_capital_i) io::append_character(lower, 0x307);
  }
  return lower;
}

Normalizer read_lowercase(const io::KeyReader& description) {
  description.allow_only({});
  return lowercase;
}

}  // namespace grille::text
