#pragma once

#include <span>
#include <vector>

#include "offered/train/run.h"

namespace grille::train {

/// Lays examples out as trees, so that a start which several have runs once. It changes no target's loss.
///
/// The first `trunk` tokens of an example may see each other in both directions, so they are shared whole or
/// not at all; it is that example's prompt if it has masks of its own. No later token may see ahead.
std::vector<Example> share_prompts(std::span<const Example> examples, const ModelConfig& model,
                                   int64_t trunk);

}  // namespace grille::train
