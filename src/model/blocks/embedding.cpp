#include "model/blocks/embedding.h"

#include <cmath>

#include "model/blocks/positions.h"
#include "offered/ops/row_blocks.h"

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

// A table with a first position starts after the row whose number is its pad token's. A pad gets that row,
// and is not counted.
std::vector<int64_t> position_rows(const Stream& rows, int64_t first_position) {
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

Embedding::Embedding(const Loader& loader) : spec(loader.model.embedding) {
  const ModelConfig& config = loader.config;
  const TensorNames& names = loader.names;
  tokens = loader.table(names.token_embedding, config.vocab_size);
  if (spec.positions == AbsolutePositions::learned)
    positions = loader.table(names.position_embedding, config.max_length + spec.first_position);
  if (!names.segment_embedding.empty()) segments = loader.table(names.segment_embedding, config.segments);
  if (config.predicts == Predicts::permutation && config.labels.empty())
    query = loader.table("mask_emb", 1, true);
  loader.weights.pass_over("mask_emb.weight");
  if (config.prefix_tokens > 0) prefix = loader.table("prefix_tokens", config.prefix_tokens, true);
  if (spec.has_norm) norm = loader.norm(loader.model.norm, names.embedding_norm, config.width);
}

Stream Embedding::embed(Stream stream, const Dense& table) const {
  Tape& tape = stream.pass->tape;
  const Value x = tape.zero_variable(std::ssize(stream.positions), table.inputs());
  if (spec.positions == AbsolutePositions::sinusoidal) write_sinusoids(x->value.view, stream.positions);
  add_embeddings(tape, x, table, stream.tokens, spec.scale);
  if (segments) add_embeddings(tape, x, *segments, stream.segments);
  if (positions) add_embeddings(tape, x, *positions, position_rows(stream, spec.first_position));
  if (prefix) {
    std::vector<int64_t> chosen = stream.positions;
    for (int64_t& position : chosen) position = position < 0 ? position + prefix->outputs() : -1;
    add_embeddings(tape, x, *prefix, std::move(chosen), spec.scale);
  }
  stream.x = normalize(tape, x, norm);
  stream.drop_out(stream.x);
  return stream;
}

}  // namespace grille
