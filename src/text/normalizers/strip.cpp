#include "offered/text/unicode.h"
#include "text/normalizers/normalizer.h"

namespace grille::text {

Normalizer read_strip(const io::KeyReader& description) {
  description.allow_only({"strip_left", "strip_right"});
  return [left = description["strip_left"].flag(),
          right = description["strip_right"].flag()](std::string_view text) {
    const size_t begin = left ? spaces_end(text, 0) : 0;
    const size_t end = right ? spaces_begin(text, text.size(), begin) : text.size();
    return std::string(text.substr(begin, end - begin));
  };
}

}  // namespace grille::text
