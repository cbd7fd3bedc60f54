#include "train/data/batches.h"

#include <algorithm>
#include <bit>

#include "grille/core/random.h"
#include "offered/core/numbers.h"

namespace grille::train {
namespace {

// A Feistel network permutes a power of four. Going round again until the result is in range permutes the
// range.
int64_t shuffled(int64_t index, int64_t count, uint64_t seed) {
  const int half = std::max(2, (static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) + 1) / 2);
  const uint64_t low = (uint64_t{1} << half) - 1;
  auto bits = static_cast<uint64_t>(index);
  do {
    for (uint64_t round = 0; round < 6; ++round)
      bits = (bits & low) << half | ((bits >> half) ^ (fold_in(seed + round, bits & low) & low));
  } while (bits >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(bits);
}

}  // namespace

Batches::Batches(const Corpus& corpus, const Cutting& cutting, const Options& options)
    : corpus_(corpus), cutting_(cutting), options_(options), pieces_before_{0} {
  for (int64_t document = 0; document < corpus.documents(); ++document) {
    const int64_t inputs =
        std::max<int64_t>(0, corpus.starts[document + 1] - corpus.starts[document] - cutting.overlap);
    pieces_before_.push_back(pieces() + (cutting.truncates ? 1 : divide_up(inputs, cutting.length)));
    is_one_to_one_ = is_one_to_one_ && pieces() == document + 1;
  }
}

Piece Batches::piece_at(Cursor cursor) const {
  const int64_t index =
      options_.seed ? shuffled(cursor.piece, pieces(), fold_in(*options_.seed, cursor.epoch)) : cursor.piece;
  const int64_t document =
      is_one_to_one_ ? index : std::ranges::upper_bound(pieces_before_, index) - pieces_before_.begin() - 1;
  const int64_t first =
      corpus_.starts[document] + (is_one_to_one_ ? 0 : index - pieces_before_[document]) * cutting_.length;
  return {document, first,
          std::min(cutting_.length, corpus_.starts[document + 1] - cutting_.overlap - first)};
}

std::vector<Piece> Batches::next(Cursor& cursor) const {
  std::vector<Piece> batch;
  for (int64_t tokens = 0; cursor.piece < pieces(); ++cursor.piece) {
    const Piece piece = piece_at(cursor);
    tokens += piece.count;
    if (options_.packs ? divide_up(tokens, cutting_.length) > options_.rows
                       : std::ssize(batch) == options_.rows)
      return batch;
    batch.push_back(piece);
    __builtin_prefetch(corpus_.tokens.data() + piece.first);
  }
  cursor = {cursor.epoch + 1, 0};
  return batch;
}

int64_t Batches::steps_in(int64_t epochs) const {
  if (!options_.packs) return epochs * divide_up(pieces(), options_.rows);
  int64_t steps = 0;
  for (Cursor cursor; cursor.epoch < epochs; ++steps) next(cursor);
  return steps;
}

}  // namespace grille::train
