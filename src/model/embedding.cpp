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

// RoBERTa's table starts after the row whose number is its pad token's. A pad gets that row, and is not
// counted.
std::vector<int64_t> position_rows(const Rows& rows, int64_t first_position) {
  std::vector<int64_t> chosen;
  const auto is_pad = [&](size_t row) {
    return first_position > 0 && rows.tokens[row] == first_position - 1;
  };
  int64_t pads = 0;
  for (size_t row = 0; row < rows.positions.size(); ++row) {
    const int64_t position = rows.positions[row];
    if (row == 0 || position <= 0 || position < rows.positions[row - 1])
      pads = 0;
    else if (is_pad(row - 1) && position > rows.positions[row - 1])
      ++pads;
    chosen.push_back(position < 0 ? -1 : first_position + (is_pad(row) ? -1 : position - pads));
  }
  return chosen;
}

}  // namespace

Value embed(Tape& tape, const Network& network, const Projection& table, const Rows& rows) {
  Value x = tape.zero_variable(std::ssize(rows.positions), network.config.width);
  const bool sinusoidal = network.positions == PositionKind::sinusoidal;
  if (sinusoidal) write_sinusoids(x->value.view, rows.positions);
  // Beside waves of height 1, tokens are scaled up as in the first transformer.
  const float scale = sinusoidal ? std::sqrt(static_cast<float>(network.config.width)) : 1;
  add_embeddings(tape, x, table, rows.tokens, scale);
  if (network.segment_embedding) add_embeddings(tape, x, network.segment_embedding, rows.segments);
  if (network.position_embedding)
    add_embeddings(tape, x, network.position_embedding, position_rows(rows, network.first_position));
  if (network.prefix_embedding) {
    std::vector<int64_t> chosen = rows.positions;
    for (int64_t& position : chosen) position = position < 0 ? position + network.config.prefix_tokens : -1;
    add_embeddings(tape, x, network.prefix_embedding, std::move(chosen), scale);
  }
  return normalize(tape, x, network.first_norm);
}

}  // namespace grille
