#include "train/run/exchange.h"

#include <algorithm>

namespace grille::train {

Exchange::Exchange(Ranks& ranks, const std::vector<Weight>& weights) : ranks_(ranks) {
  constexpr size_t bucket_floats = size_t{1} << 20;  // enough to hide a network's latency
  // NOLINTNEXTLINE(modernize-loop-convert)
  for (auto weight = weights.rbegin(); weight != weights.rend(); ++weight) {
    const std::span<float> own = (*weight)->gradient.floats();
    if (buckets_.empty() || buckets_.back().gradients.size() + own.size() / 2 > bucket_floats)
      buckets_.push_back({{}, own});
    Bucket& bucket = buckets_.back();
    bucket.weights.push_back(weight->get());
    bucket.gradients = {own.data(), bucket.gradients.data() + bucket.gradients.size()};
  }
  worker_ = std::jthread([this](const std::stop_token& ending) { work(ending); });
}

void Exchange::work(const std::stop_token& ending) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, ending, [&] { return summed_ < released_; }) && !ending.stop_requested()) {
    const std::span<float> gradients = buckets_[summed_].gradients;
    lock.unlock();
    try {
      if (!failure_) ranks_.sum(gradients);
    } catch (...) {
      failure_ = std::current_exception();
    }
    lock.lock();
    ++summed_;
    changed_.notify_all();
  }
}

void Exchange::send_finished() {
  size_t ready = released_;
  const auto is_finished = [](const Parameter* weight) { return weight->pending == 0; };
  while (ready < buckets_.size() && std::ranges::all_of(buckets_[ready].weights, is_finished)) ++ready;
  if (ready == released_) return;
  const std::lock_guard lock(mutex_);
  released_ = ready;
  changed_.notify_all();
}

void Exchange::wait() {
  send_finished();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return summed_ == buckets_.size(); });
  released_ = summed_ = 0;
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace grille::train
