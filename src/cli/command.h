#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "grille/core/observer.h"

namespace grille::cli {

/// Ends a command whose only result is what it prints.
struct ReaderHasGone : std::exception {};

/// One or more words, as one name for data (io/shards.h).
struct DataName {
  std::string* name;
};

struct Flag {
  using Target = std::variant<bool*, std::string*, std::vector<std::string>*, std::optional<std::string>*,
                              std::optional<int64_t>*, std::optional<double>*, DataName>;

  std::string name;  // "--model", or without dashes for a positional argument
  Target target;
  std::string help;
  bool required = false;
  std::vector<std::string> choices;
};

/// A command as data, so that only main.cpp compiles the flag parser.
struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Flag> flags;
  /// Owns what the flags point to. Returns the exit status.
  std::function<int(const Observer&)> run;
  std::string notes;  // for its help, before the example

  void add(std::initializer_list<Flag> more) { flags.insert(flags.end(), more); }
};

Command audit_command();
Command check_command();
Command classify_command();
Command compare_command();
Command embed_command();
Command eval_command();
Command fill_command();
Command generate_command();
Command rerank_command();
Command show_command();
Command tag_command();
Command tokenize_command();
Command train_command();

}  // namespace grille::cli
