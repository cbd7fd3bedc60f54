#pragma once

#include <cstdint>
#include <functional>

namespace grille {

/// How many threads a job started from this thread uses. It is OpenMP's setting, so it starts as
/// OMP_NUM_THREADS or the cores that the affinity and a container's quota allow.
int thread_count();
void set_thread_count(int64_t count);

/// Lets a new thread run on all of OpenMP's cores. Under OMP_PROC_BIND it inherits just one.
void unbind_thread();

/// While it lives, jobs started from this thread call `poll` every so often, on this thread. To stop the
/// job, `poll` throws.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> poll);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  std::function<void()> poll_;
  const std::function<void()>* outer_;
};

/// For long loops that do not go through `parallel_for`.
void poll_interrupt();

/// Calls `body(index)` for each index below `count`, handing indices in order to whichever thread is
/// free. An index is taken only to be run at once, so a body may wait for an earlier one. The first exception
/// is rethrown once all threads have stopped. While other processes keep the threads from running, the caller
/// works alone.
void parallel_for(int64_t count, const std::function<void(int64_t)>& body);

/// Calls `body(begin, end)` on consecutive ranges of at most `grain` indices.
void parallel_ranges(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

}  // namespace grille
