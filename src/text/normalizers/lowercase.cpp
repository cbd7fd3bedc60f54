#include <unicode/uchar.h>

#include "offered/io/strings.h"
#include "offered/text/unicode.h"
#include "text/normalizers/normalizer.h"

namespace grille::text {

// The reference maps each character alone, so a final sigma gets no form of its own.
Normalizer lowercase_normalizer() {
  return character_normalizer([](char32_t character, std::string& lower) {
    constexpr char32_t dotted_capital_i = 0x130;  // the one that becomes two characters
    io::append_character(lower, u_tolower(static_cast<UChar32>(character)));
    if (character == dotted_capital_i) io::append_character(lower, 0x307);
  });
}

std::string lowercase(std::string_view text) {
  return lowercase_normalizer()(text, nullptr);
}

Normalizer read_lowercase(const io::KeyReader& description) {
  description.allow_only({});
  return lowercase_normalizer();
}

}  // namespace grille::text
