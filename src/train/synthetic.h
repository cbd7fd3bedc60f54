#pragma once

#include "train/corpus.h"

namespace grille::train {

/// Writes sequences of `length` tokens, 0 or 1, and returns the names of their labels. They depend on no
/// seed.
std::vector<std::string> write_synthetic(const std::string& task, int64_t length, bool is_held_out,
                                         CorpusWriter& corpus);

}  // namespace grille::train
