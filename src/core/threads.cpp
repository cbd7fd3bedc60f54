#include "grille/core/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <vector>

#include "core/team_record.h"
#include "grille/core/limits.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"
#include "offered/core/platform.h"

namespace grille {
namespace {

thread_local const std::function<void()>* current_poll = nullptr;
thread_local bool has_chosen_count = false;
thread_local TeamRecord team_record;

}  // namespace

InterruptScope::InterruptScope(std::function<void()> poll) : poll_(std::move(poll)), outer_(current_poll) {
  current_poll = &poll_;
}

InterruptScope::~InterruptScope() {
  current_poll = outer_;
}

void poll_interrupt() {
  if (current_poll != nullptr) (*current_poll)();
}

int thread_count() {
  // OpenMP follows the affinity, but knows nothing of a container's quota.
  static const int cores = omp_get_num_procs();
  static const double quota = std::getenv("OMP_NUM_THREADS") != nullptr
                                  ? cores
                                  : std::ceil(read_container_limits().cores.value_or(cores));
  const int count = omp_get_max_threads();
  return count == cores && !has_chosen_count ? static_cast<int>(std::min<double>(count, quota)) : count;
}

void set_thread_count(int64_t count) {
  constexpr int most = 1024;  // OpenMP aborts the process when it cannot start a thread
  if (count < 1 || count > most) fail("threads: the count must be from 1 to {}, not {}.", most, count);
  has_chosen_count = true;
  omp_set_num_threads(static_cast<int>(count));
}

void unbind_thread() {
  std::vector<int> cores;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const size_t before = cores.size();
    cores.resize(before + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data() + before);
  }
  if (!cores.empty()) platform::run_on_cores(cores);
}

void parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  const bool may_share = count > 1 && thread_count() > 1 && omp_in_parallel() == 0;
  int64_t first = 0;
  for (; first < count &&
         (!may_share || first + 1 == count || team_record.is_resting(TeamRecord::Clock::now()));
       ++first) {
    body(first);
    poll_interrupt();
  }
  if (first == count) return;
  // A forked child has none of the pool's threads and would wait for them for ever, so the pool ends before a
  // fork.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  std::atomic<int64_t> next = first;
  std::atomic_flag failed;
  std::exception_ptr failure;
  using Clock = TeamRecord::Clock;
  const Clock::time_point start = Clock::now();
  Clock::rep busy = 0;
  Clock::rep quickest = Clock::duration::max().count();  // a thread's time for one index
#pragma omp parallel num_threads(thread_count()) reduction(+ : busy) reduction(min : quickest)
  try {
    const Clock::time_point begin = Clock::now();
    int64_t done = 0;
    for (int64_t index = next++; index < count; index = next++, ++done) {
      body(index);
      poll_interrupt();
    }
    busy = done > 0 ? (Clock::now() - begin).count() : 0;
    if (done > 0) quickest = busy / done;
  } catch (...) {
    next = count;
    if (!failed.test_and_set()) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
  // A thread that is interrupted seems busy meanwhile, which the quickest one's pace exposes.
  team_record.note(start, Clock::now(), Clock::duration(std::min(busy, 2 * quickest * (count - first))));
}

void parallel_ranges(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  grain = std::max<int64_t>(grain, 1);
  parallel_for(divide_up(count, grain),
               [&](int64_t part) { body(part * grain, std::min(count, (part + 1) * grain)); });
}

}  // namespace grille
