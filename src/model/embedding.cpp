#include "model/embedding.h"

#include <algorithm>
#include <cmath>

#include "model/rope.h"
#include "ops/row_blocks.h"

namespace grille {
namespace {

void write_sinusoids(Matrix x, std::span<const int64_t> positions) {
  const std::vector<float> frequencies = rope_frequencies(10000, x.columns);
  for_rows(x, [&](int64_t row) {
    for (int64_t column = 0; positions[row] >= 0 && column < x.columns; ++column) {
      const float angle = static_cast<float>(positions[row]) * frequencies[column / 2];
      x.row(row)[column] = column % 2 == 0 ? std::sin(angle) : std::cos(angle);
    }
  });
}

}  // namespace

Value embed(Tape& tape, const Network& network, const Projection& table, const Rows& rows) {
  Value x = tape.zero_variable(std::ssize(rows.positions), network.config.width);
  const auto by_position = [&](auto row_for) {
    std::vector<int64_t> chosen(rows.positions.size());
    std::ranges::transform(rows.positions, chosen.begin(), row_for);
    return chosen;
  };
  const bool sinusoidal = network.positions == PositionKind::sinusoidal;
  if (sinusoidal) write_sinusoids(x->value.view, rows.positions);
  // Beside waves of height 1, tokens are scaled up as in the first transformer.
  const float scale = sinusoidal ? std::sqrt(static_cast<float>(network.config.width)) : 1;
  add_embeddings(tape, x, table, rows.tokens, scale);
  if (network.segment_embedding) add_embeddings(tape, x, network.segment_embedding, rows.segments);
  if (network.position_embedding)
    add_embeddings(tape, x, network.position_embedding, by_position([&](int64_t position) {
                     return position < 0 ? -1 : position + network.first_position;
                   }));
  if (network.prefix_embedding) {
    add_embeddings(tape, x, network.prefix_embedding, by_position([&](int64_t position) {
                     return position < 0 ? position + network.config.prefix_tokens : -1;
                   }),
                   scale);
  }
  return normalize(tape, x, network.first_norm);
}

}  // namespace grille
