#include "text/normalizers/normalizer.h"

namespace grille::text {

Normalizer replace_normalizer(Pattern pattern, std::string content) {
  return [pattern = std::move(pattern), content = std::move(content)](std::string_view text) {
    std::string result;
    result.reserve(text.size());
    size_t copied = 0;
    pattern(text, [&](size_t begin, size_t end) {
      result.append(text.substr(copied, begin - copied)).append(content);
      copied = end;
    });
    result.append(text.substr(copied));
    return result;
  };
}

Normalizer read_replace(const io::KeyReader& description) {
  description.allow_only({"pattern", "content"});
  return replace_normalizer(read_pattern(description["pattern"]), std::string(description["content"].text()));
}

}  // namespace grille::text
