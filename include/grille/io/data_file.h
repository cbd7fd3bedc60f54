#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/core/observer.h"

namespace grille::io {

struct Example {
  std::string text;                  // UTF-8
  std::optional<std::string> label;  // as the file spells it
  int64_t line = 0;                  // where the row starts, from 1
};

struct DataOptions {
  std::string format;        // "pipes", "jsonl", "csv", "tsv" or "lines"; empty to detect it
  std::string text_column;   // a header, a JSON key or a number from 1; empty to look for the usual names
  std::string label_column;  // likewise
  std::string encoding;      // empty to detect it
  bool uses_labels = true;   // else columns that could hold them raise no error or warning
};

/// Every row of a data file; blank lines are not rows. Plain lines and JSON strings are kept exactly, and
/// other texts are trimmed. What is ambiguous is an error, and whatever is skipped or guessed is a warning.
std::vector<Example> read_examples(const std::filesystem::path& path, const DataOptions& options = {},
                                   const Observer& observer = {});

/// Label names from a list ("bad,good") or from a file: JSON, or one on each line.
std::vector<std::string> read_label_names(const std::string& list_or_path);

/// Equal for labels that differ only in case, in Unicode's form, or in how they write a whole number.
std::string loose_form(const std::string& label);

/// Each example's label as an index into `names`, or nothing where it has no label. A label may be a name
/// or an index. `path` is for messages.
std::vector<std::optional<int>> gold_labels(std::span<const Example> examples,
                                            std::span<const std::string> names,
                                            const std::filesystem::path& path, const Observer& observer = {});

}  // namespace grille::io
