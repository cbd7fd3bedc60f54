#pragma once

#include <optional>

#include "train/data/corpus.h"

namespace grille::train {

/// Writes sequences of `length` tokens, 0 or 1, and returns the names of their labels. Those for training
/// are always the same; with `held_out_seed` it draws a held-out set.
std::vector<std::string> write_synthetic(const std::string& task, int64_t length,
                                         std::optional<uint64_t> held_out_seed, CorpusWriter& corpus);

}  // namespace grille::train
