#include "study/attention_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "offered/core/map_to_vector.h"
#include "offered/core/utf8.h"
#include "offered/io/strings.h"
#include "offered/text/unicode.h"

namespace grille::study {

AttentionProbe::AttentionProbe(const LanguageModel& language_model)
    : language_model_(language_model),
      maps_(language_model.model.config().layers * language_model.model.config().heads * grid_side *
            grid_side) {}

bool AttentionProbe::is_punctuation(Token token) const {
  const std::string spelling = language_model_.tokenizer.decode({&token, 1});
  if (io::valid_length(spelling) < spelling.size()) return false;
  const std::string_view bare = io::trim(spelling);
  for (size_t at = 0; at < bare.size();) {
    if (!text::is_punctuation(next_character(bare, at))) return false;
  }
  return !bare.empty();
}

void AttentionProbe::add(const Sequence& given) {
  constexpr int64_t most_tokens = 16384;
  if (tokens_ >= most_tokens) return;
  const int64_t length = std::ssize(given.tokens);
  const int64_t side = std::min(length, grid_side);
  tokens_ += length;
  reach_.resize(std::max<size_t>(reach_.size(), side));
  for (double& count : std::span(reach_).first(side)) ++count;
  const auto marks =
      map_to_vector(given.tokens, [&](Token token) { return is_punctuation(token) ? 1.0 : 0.0; });

  Sequence sequence{.tokens = given.tokens, .masks = given.masks};
  sequence.on_attention = [&](int64_t layer, ConstHeads weights) {
    for (int64_t row = 0; row < weights.heads * length; ++row) {
      const int64_t query = row % length;
      const float* own = weights.head(0, row / length).row(query);
      for (int64_t key = 0; key < side && query < side; ++key)
        maps_[((layer * weights.heads + row / length) * grid_side + query) * grid_side + key] += own[key];
      if (query == 0) continue;
      ++rows_;
      first_ += own[0];
      for (int64_t key = 0; key < length; ++key) {
        total_ += own[key];
        punctuation_ += own[key] * marks[key];
      }
    }
  };
  language_model_.model.hidden({&sequence, 1});
}

void AttentionProbe::finish(Measurement& found) const {
  // To six places, so that rounding is not taken for a difference.
  const auto mean = [&](double sum) { return Score{std::round(1e6 * sum / std::max(rows_, 1.0)) / 1e6}; };
  found.scores.insert({{"first_token_attention", mean(first_)},
                       {"punctuation_attention", mean(punctuation_)},
                       {"row_sum", mean(total_)}});
  const int64_t side = std::ssize(reach_);
  const ModelConfig& config = language_model_.model.config();
  // The mean of `count` planes of `maps_`.
  const auto map_of = [&](std::string caption, int64_t first, int64_t count) {
    Grid map{std::move(caption), side};
    for (int64_t cell = 0; cell < side * side; ++cell) {
      double sum = 0;
      for (int64_t plane = first; plane < first + count; ++plane)
        sum += maps_[(plane * grid_side + cell / side) * grid_side + cell % side];
      map.cells.push_back(static_cast<float>(sum / static_cast<double>(count) / reach_[cell / side]));
    }
    return map;
  };
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    found.attention.push_back(map_of(fmt::format("layer {}", layer + 1), layer * config.heads, config.heads));
    std::vector<Grid>& heads = found.head_attention.emplace_back();
    for (int64_t head = 0; head < config.heads; ++head)
      heads.push_back(map_of(fmt::format("head {}", head + 1), layer * config.heads + head, 1));
  }
}

}  // namespace grille::study
