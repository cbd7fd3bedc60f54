#pragma once

#include <string>

#include "grille/infer/embed.h"

namespace grille::report {

/// The `most` best texts, each with its score and its row from 1.
std::string ranking_as_table(const Reranking& result, std::span<const std::string> texts, size_t most);
/// `scores` in the texts' order, `ranking` with the indices of the `most` best, and `cut`.
std::string ranking_as_json(const Reranking& result, size_t most);
/// One object for each text, in their order, with `text` and `score`.
std::string scores_as_json_lines(const Reranking& result, std::span<const std::string> texts);

}  // namespace grille::report
