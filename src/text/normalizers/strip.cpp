#include "text/normalizers/normalizer.h"
#include "text/unicode.h"

namespace grille::text {

Normalizer read_strip_accents(JsonValue description) {
  description.allow_only({});
  return without([](char32_t character) { return had_category(character, U_GC_M_MASK, 9); });
}

Normalizer read_strip(JsonValue description) {
  description.allow_only({"strip_left", "strip_right"});
  return [left = description["strip_left"].boolean(),
          right = description["strip_right"].boolean()](std::string_view text) {
    const size_t begin = left ? spaces_end(text, 0) : 0;
    const size_t end = right ? spaces_begin(text, text.size(), begin) : text.size();
    return std::string(text.substr(begin, end - begin));
  };
}

}  // namespace grille::text
