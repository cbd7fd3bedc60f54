#pragma once

#include <functional>
#include <span>

#include "grille/model/model.h"

namespace grille {

/// Calls `run(first, part)` on parts of at most `most_sequences`. Where there are many, each thread takes
/// parts of its own, which spares the threads from waiting for each other after each operation.
/// `progress(done)` is called on this thread.
void run_in_parts(std::span<const Sequence> sequences, int64_t most_sequences,
                  const std::function<void(int64_t)>& progress,
                  const std::function<void(int64_t, std::span<const Sequence>)>& run);

/// The head's logits for all outputs, one after another. It throws unless they are finite.
std::vector<float> run_head(const Model& model, std::span<const Sequence> sequences, int64_t most_sequences,
                            const std::function<void(int64_t)>& progress);

}  // namespace grille
