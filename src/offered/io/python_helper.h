#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "offered/io/descriptor.h"

/// Some jobs have good libraries only in Python. pip installs a helper for each beside the `grille` program.
namespace grille::io {

struct PythonHelper {
  std::string name;   // of its script
  std::string job;    // for messages
  std::string extra;  // of the Python package
};

/// Runs `command` in place of the script `name`. The Python package says so how to reach its own interpreter.
void set_helper_command(const std::string& name, std::vector<std::string> command);

/// The helper takes this process's place.
[[noreturn]] void hand_over(const PythonHelper& helper, const std::string& argument);

/// A helper that reads `input`, and whose output is read here.
class HelperProcess {
 public:
  HelperProcess(const PythonHelper& helper, const Descriptor& input);
  ~HelperProcess();
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;

  /// Returns 0 at the end. If the helper has failed, it throws that one's last line.
  size_t read(std::span<char> buffer);

 private:
  Descriptor messages_;
  std::optional<Descriptor> output_;
  pid_t id_ = 0;  // 0 once it has ended
};

}  // namespace grille::io
