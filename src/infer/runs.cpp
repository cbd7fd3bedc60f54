#include "infer/runs.h"

#include <algorithm>

#include "grille/core/threads.h"
#include "infer/logits.h"
#include "infer/passes.h"

namespace grille {
namespace {

// A thread's activations then stay in its share of the cache.
constexpr int64_t tokens_per_thread = 384;

}  // namespace

void run_in_parts(std::span<const Sequence> sequences, int64_t most_sequences,
                  const std::function<void(int64_t)>& progress,
                  const std::function<void(int64_t, std::span<const Sequence>)>& run) {
  const int64_t total = std::ssize(sequences);
  const int64_t threads = thread_count();
  const auto end_of_part = [&](int64_t first, int64_t most_tokens) {
    int64_t end = first;
    for (int64_t tokens = 0; end < total && end - first < most_sequences && tokens < most_tokens; ++end)
      tokens += std::ssize(sequences[end].tokens);
    return end;
  };
  const auto run_part = [&](int64_t first, int64_t end) {
    run(first, sequences.subspan(first, end - first));
  };
  for (int64_t first = 0; first < total;) {
    progress(first);
    std::vector<int64_t> cuts = {first};
    while (cuts.back() < total && std::ssize(cuts) <= 24 * threads) {
      const int64_t end = end_of_part(cuts.back(), tokens_per_thread);
      if (std::ssize(sequences[end - 1].tokens) > tokens_per_run) break;  // enough for all threads
      cuts.push_back(end);
    }
    if (std::ssize(cuts) > 6 * threads) {
      parallel_for(std::ssize(cuts) - 1, [&](int64_t part) { run_part(cuts[part], cuts[part + 1]); });
    } else {
      cuts = {end_of_part(first, tokens_per_run)};
      run_part(first, cuts[0]);
    }
    first = cuts.back();
  }
  progress(total);
}

std::vector<float> run_head(const Model& model, std::span<const Sequence> sequences, int64_t most_sequences,
                            const std::function<void(int64_t)>& progress) {
  const int64_t labels = std::ssize(model.config().labels);
  std::vector<int64_t> starts = {0};
  for (const Sequence& sequence : sequences)
    starts.push_back(starts.back() + labels * (sequence.averages ? 1 : std::ssize(*sequence.outputs)));
  std::vector<float> logits(starts.back());
  run_in_parts(sequences, most_sequences, progress, [&](int64_t first, std::span<const Sequence> part) {
    const Tensor own = model.head(model.hidden(part));
    std::ranges::copy(own.floats(), logits.begin() + starts[first]);
  });
  std::ranges::for_each(logits, check_finite);
  return logits;
}

}  // namespace grille
