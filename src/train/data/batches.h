#pragma once

#include <cstdint>
#include <vector>

#include "train/data/corpus.h"

namespace grille::train {

/// How documents become sequences.
struct Cutting {
  int64_t length = 0;
  int64_t overlap = 0;     // a document's last tokens that are only targets
  bool truncates = false;  // one sequence for each document, whatever its length
};

/// A stretch of one document.
struct Piece {
  int64_t document = 0;
  int64_t first = 0;  // among the corpus's tokens
  int64_t count = 0;
};

struct Cursor {
  int64_t epoch = 0;
  int64_t piece = 0;
};

/// Deals out the pieces of a corpus, each once in an epoch. The order follows from the seed and the cursor
/// alone, and takes no memory.
class Batches {
 public:
  struct Options {
    int64_t rows = 1;
    bool packs =
        false;  // a batch holds as many pieces as fit rows * length tokens, instead of `rows` of them
    std::optional<uint64_t> seed;  // nothing for the corpus's order
  };

  Batches(const Corpus& corpus, const Cutting& cutting, const Options& options);

  int64_t pieces() const { return pieces_before_.back(); }
  /// Never empty, and never from two epochs.
  std::vector<Piece> next(Cursor& cursor) const;
  int64_t steps_in(int64_t epochs) const;

 private:
  Piece piece_at(Cursor cursor) const;

  const Corpus& corpus_;
  Cutting cutting_;
  Options options_;
  std::vector<int64_t> pieces_before_;  // each document, and then the end
  bool is_one_to_one_ = true;           // each document is one piece
};

}  // namespace grille::train
