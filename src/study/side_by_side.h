#pragma once

#include <functional>

#include "grille/core/observer.h"

namespace grille::study {

/// What a job reports to and asks, from its own thread.
struct Channel {
  Observer observer;
  std::function<bool()> should_stop;
};

/// Runs `count` jobs in order, `workers` at a time, which share the threads. `outer` is only used on the
/// calling thread. If a job throws, the others are told to stop, and that is rethrown.
void run_side_by_side(int64_t count, int64_t workers, const std::function<void(int64_t, const Channel&)>& job,
                      const Channel& outer);

}  // namespace grille::study
