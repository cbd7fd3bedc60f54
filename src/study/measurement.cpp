#include "study/measurement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "grille/infer/accuracy.h"
#include "grille/mask/picture.h"
#include "offered/io/digest.h"

namespace grille::study {

namespace {

/// Without the middle of a long one.
std::string short_text(const Mask& mask) {
  const std::string text = mask.to_string();
  return text.size() <= 72 ? text : fmt::format("{:.36} … {}", text, text.substr(text.size() - 24));
}

}  // namespace

Score accuracy_of(std::vector<double> hits) {
  return {mean_of(hits)->value, std::move(hits), true};
}

Score exponential_of(Score loss) {
  const double value = std::exp(loss.value);
  for (double& item : loss.items) item = value * (1 + item - loss.value);
  return {.value = value, .items = std::move(loss.items), .is_exponential = true};
}

std::string token_basis(const Tokenizer& tokenizer) {
  std::vector<Token> all(tokenizer.vocab_size());
  std::iota(all.begin(), all.end(), 0);
  return io::sha256(tokenizer.decode(all));
}

std::vector<Grid> draw_masks(std::span<const Mask> masks, int64_t length, int64_t heads) {
  std::vector<Grid> grids;
  for (auto mask = masks.begin(); mask != masks.end(); ++mask) {
    if (std::find(masks.begin(), mask, *mask) != mask) continue;
    const int64_t own = mask->length().value_or(length);
    const std::vector<MaskPicture> pictures =
        picture_mask(*mask, {own, own, 1, mask->heads() ? heads : 1}, grid_side);
    for (const MaskPicture& picture : pictures) {
      const std::string head = pictures.size() > 1 ? fmt::format(", head {}", picture.head) : "";
      grids.push_back(
          {fmt::format("{}{}, on {} tokens", short_text(*mask), head, own), picture.columns, picture.shares});
    }
  }
  return grids;
}

}  // namespace grille::study
