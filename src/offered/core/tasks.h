#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "grille/core/threads.h"

namespace grille {

/// The arguments of a `parallel_for` that has yet to run.
struct Tasks {
  int64_t count = 0;
  std::function<void(int64_t)> body;
};

/// As one loop, so that the threads wait for each other only once.
inline void run_together(std::span<const Tasks> all) {
  int64_t count = 0;
  for (const Tasks& tasks : all) count += tasks.count;
  parallel_for(count, [&](int64_t index) {
    auto tasks = all.begin();
    for (; index >= tasks->count; ++tasks) index -= tasks->count;
    tasks->body(index);
  });
}

}  // namespace grille
