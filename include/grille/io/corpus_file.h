#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/io/data_file.h"

/// Files that may be larger than memory.
namespace grille::io {

struct CorpusOptions {
  /// `format` may also be "text", the default for what is not JSON or a table: running text, line breaks and
  /// all.
  DataOptions data;
  /// In running text, a line that reads so parts two documents. Without one the file is one document.
  std::optional<std::string> separator;
};

/// Calls `visit(text, ends_document)` on each stretch of text in turn. JSON Lines, plain lines and running
/// text are read a block at a time. Rows of prompts with answers are refused.
void for_each_passage(const std::filesystem::path& path, const CorpusOptions& options,
                      const Observer& observer, const std::function<void(std::string_view, bool)>& visit);

struct TaggedWords {
  std::vector<std::string> words;
  std::vector<std::optional<std::string>> labels;  // for each word
  int64_t line = 0;
  std::string shard;                     // as an Example's
  std::optional<std::string> text = {};  // that the words were cut from, if the row has no labels
  std::vector<std::string> label_names =
      {};  // of each word's number, if a Parquet file's ClassLabel has them
};

/// JSON Lines such as {"tokens": ["a", "cat"], "labels": ["DET", null]}, or CoNLL's columns: a word on each
/// line, and a blank line after each sentence. Unless it `needs_labels`, any other rows too.
void for_each_tagged(const std::filesystem::path& path, const DataOptions& options, const Observer& observer,
                     const std::function<void(const TaggedWords&)>& visit, bool needs_labels = true);

/// The stretches between ASCII white space.
std::vector<std::string> words_of(std::string_view text);

}  // namespace grille::io
