#include "text/normalizers/normalizer.h"

namespace grille::text {

Normalizer prepend_normalizer(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text) {
    return text.empty() ? std::string() : prefix + std::string(text);
  };
}

Normalizer read_prepend(const io::KeyReader& description) {
  description.allow_only({"prepend"});
  return prepend_normalizer(std::string(description["prepend"].text()));
}

}  // namespace grille::text
