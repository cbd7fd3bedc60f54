#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "grille/core/message.h"

namespace grille {

struct Progress {
  enum class Unit { items, bytes };
  std::string_view task;  // "model.safetensors", "classify"
  int64_t done = 0;
  int64_t total = 0;  // 0 when unknown. A task's last report has done == total.
  Unit unit = Unit::items;
  std::string detail;  // "loss 2.31"
};

/// How long jobs reach their caller, since the library never prints. Either callback may be empty, and
/// may throw to stop the job. Both are called on the thread that started it.
struct Observer {
  std::function<void(const Progress&)> on_progress;
  std::function<void(const std::string&)> on_warning;
  OptionSpelling spelling = {};  // of the options that a warning names

  void progress(const Progress& report) const {
    if (on_progress) on_progress(report);
  }
  void warn(const std::string& message) const {
    if (on_warning) on_warning(message);
  }
  template <std::same_as<Message> Own>  // so that warn({}) still means a string
  void warn(const Own& message) const {
    warn(message.spelled(spelling));
  }
};

}  // namespace grille
