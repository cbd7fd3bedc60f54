#pragma once

#include <algorithm>
#include <chrono>

namespace grille {

/// Whether threads have lately saved time. A parallel loop ends only when each of its threads has run, so on
/// a busy machine one of microseconds waits for the scheduler's slice of milliseconds. When the losses
/// outweigh the gains, the team rests and the caller works alone, for so long that trying again costs little.
class TeamRecord {
 public:
  using Clock = std::chrono::steady_clock;

  bool is_resting(Clock::time_point now) const { return now < rests_until_; }

  /// Of a loop that the team ran, and that would have taken one thread `alone`.
  void note(Clock::time_point start, Clock::time_point end, Clock::duration alone) {
    const Clock::duration gain = std::max(alone - (end - start), -longest_slice);
    credit_ = std::min(credit_ + gain, most_credit);
    if (credit_ >= Clock::duration::zero()) return;
    rests_until_ = end - rest_per_loss * credit_;
    credit_ = {};
  }

 private:
  // A longer wait is for a task that was larger than the others.
  static constexpr Clock::duration longest_slice = std::chrono::milliseconds(12);
  // On an idle machine a rare stall is paid from this.
  static constexpr Clock::duration most_credit = std::chrono::milliseconds(30);
  static constexpr int rest_per_loss = 20;

  Clock::duration credit_ = most_credit;
  Clock::time_point rests_until_;
};

}  // namespace grille
