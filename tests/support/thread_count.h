#pragma once

#include "grille/core/threads.h"

namespace grille::testing {

/// Sets the number of threads while it lives.
class ThreadCountScope {
 public:
  explicit ThreadCountScope(int count) { set_thread_count(count); }
  ~ThreadCountScope() { set_thread_count(outer_); }
  ThreadCountScope(const ThreadCountScope&) = delete;
  ThreadCountScope& operator=(const ThreadCountScope&) = delete;

 private:
  int outer_ = thread_count();
};

}  // namespace grille::testing
