#include "study/side_by_side.h"

#include <fmt/format.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "grille/core/threads.h"

namespace grille::study {
namespace {

class Crew {
 public:
  using Job = std::function<void(int64_t, const Channel&)>;

  Crew(int64_t count, int64_t workers, const Job& job, const OptionSpelling& spelling)
      : count_(count), working_(workers) {
    const int64_t threads = std::max<int64_t>(1, thread_count() / workers);
    for (int64_t worker = 0; worker < workers; ++worker)
      threads_.emplace_back([this, &job, &spelling, threads] { work(job, spelling, threads); });
  }
  ~Crew() { stops_ = true; }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  void watch(const Channel& outer) {
    for (bool is_over = false; !is_over;) {
      std::unique_lock lock(mutex_);
      is_over = changed_.wait_for(lock, std::chrono::milliseconds(20), [&] { return working_ == 0; });
      const Progress progress{"runs", done_, count_, Progress::Unit::items, done_ < count_ ? latest_ : ""};
      const std::vector<std::string> warnings = std::exchange(warnings_, {});
      lock.unlock();
      for (const std::string& warning : warnings) outer.observer.warn(warning);
      outer.observer.progress(progress);
      if (!stops_ && outer.should_stop && outer.should_stop()) stops_ = true;
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work(const Job& job, const OptionSpelling& spelling, int64_t threads) {
    const auto note = [&](const Progress& progress) {
      const std::scoped_lock lock(mutex_);
      latest_ = fmt::format("{} at {}", progress.task, progress.done);
    };
    const auto warn = [&](const std::string& message) {
      const std::scoped_lock lock(mutex_);
      warnings_.push_back(message);
    };
    try {
      unbind_thread();
      set_thread_count(threads);
      for (int64_t index = next_++; index < count_; index = next_++) {
        job(index, {{note, warn, spelling}, [&] { return stops_.load(); }});
        ++done_;
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      stops_ = true;
    }
    const std::scoped_lock lock(mutex_);
    --working_;
    changed_.notify_one();
  }

  int64_t count_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> done_ = 0;
  std::atomic<bool> stops_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t working_;
  std::string latest_;
  std::vector<std::string> warnings_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;  // last, so that they end first
};

}  // namespace

void run_side_by_side(int64_t count, int64_t workers, const std::function<void(int64_t, const Channel&)>& job,
                      const Channel& outer) {
  if (workers > 1) return Crew(count, workers, job, outer.observer.spelling).watch(outer);
  for (int64_t index = 0; index < count; ++index) job(index, outer);
}

}  // namespace grille::study
