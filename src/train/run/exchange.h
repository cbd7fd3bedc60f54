#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "grille/ops/tape.h"
#include "grille/train/train.h"

namespace grille::train {

/// Sums the gradients over the ranks on a thread of its own, a bucket at a time, while the backward pass goes
/// on.
class Exchange {
 public:
  /// The weights' gradients lie in their order in one block of memory.
  Exchange(Ranks& ranks, const std::vector<Weight>& weights);

  /// Starts on the buckets that the tape will add no more to.
  void send_finished();
  /// Returns when all are summed. The tape must be empty.
  void wait();

 private:
  struct Bucket {
    std::vector<const Parameter*> weights;
    std::span<float> gradients;
  };

  void work(const std::stop_token& ending);

  Ranks& ranks_;
  std::vector<Bucket> buckets_;  // from the last weights to the first, as the backward pass finishes them
  std::mutex mutex_;
  std::condition_variable_any changed_;
  size_t released_ = 0;
  size_t summed_ = 0;
  std::exception_ptr failure_;
  std::jthread worker_;  // last, so that it ends first
};

}  // namespace grille::train
