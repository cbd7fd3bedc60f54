#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/core/observer.h"

namespace grille::io {

struct Example {
  std::string text;                                 // UTF-8
  std::optional<std::string> label;                 // as the file spells it
  int64_t line = 0;                                 // where the row starts, from 1
  std::string shard;                                // the file that it is from, if the data has several
  std::string pair = {};                            // its second text
  std::map<std::string, std::string> columns = {};  // those of `more_columns` that the file has
};

struct DataOptions {
  std::string format;            // "pipes", "jsonl", "csv", "tsv" or "lines"; empty to detect it
  std::string text_column;       // a header, a JSON key or a number from 1; empty to look for the usual names
  std::string label_column;      // likewise
  std::string encoding;          // empty to detect it
  bool uses_labels = true;       // else columns that could hold them raise no error or warning
  std::string pair_column = {};  // of a second text; empty for none
  bool has_label_lists = false;  // a JSON list of labels comes with a comma between each two
  /// To read too, unless one holds the labels. The first is also the text, unless "text" is among them.
  std::vector<std::string> more_columns = {};
};

/// Every row of a data file, or of several (shards.h); blank lines are not rows. Plain lines and JSON strings
/// are kept exactly, and other texts are trimmed. What is ambiguous is an error, and whatever is skipped or
/// guessed is a warning.
std::vector<Example> read_examples(const std::filesystem::path& path, const DataOptions& options = {},
                                   const Observer& observer = {});

/// The same rows, one at a time. The file is read a block at a time, and its first block settles its format.
void for_each_example(const std::filesystem::path& path, const DataOptions& options, const Observer& observer,
                      const std::function<void(Example)>& visit);

/// Label names from a list ("bad,good") or from a file: JSON, or one on each line. Messages call a list
/// `what`.
std::vector<std::string> read_label_names(const std::string& list_or_path,
                                          const std::string& what = "the labels");

/// Equal for labels that differ only in case, in Unicode's form, or in how they write a number.
std::string loose_form(const std::string& label);

struct Labels {
  std::vector<std::string> names;
  std::vector<std::string> values;          // what the file calls each, if the user says so
  std::vector<std::string> trained_values;  // what a model's training data called each
};

/// Each example's label as an index into the names, or nothing where it has none, or a mark for none such as
/// NaN or -1. Without `values`, the file is read by the trained values if they fit, else by names and
/// indices. `path` is for messages.
std::vector<std::optional<int>> gold_labels(std::span<const Example> examples, const Labels& labels,
                                            const std::filesystem::path& path, const Observer& observer = {});

/// Each example's label as a number, or nothing where it has none.
std::vector<std::optional<double>> gold_numbers(std::span<const Example> examples,
                                                const std::filesystem::path& path);

/// The labels of rows that may have several, each as an example of its own.
struct SplitLabels {
  std::vector<Example> labels;
  std::vector<size_t> rows;  // that each is from
};
/// A row lists its labels with commas, semicolons or bars between them. Where all rows have equally many 0s
/// and 1s, those say which labels hold.
SplitLabels split_labels(std::span<const Example> examples);

}  // namespace grille::io
