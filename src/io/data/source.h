#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "grille/io/data_file.h"
#include "io/data/encoding.h"
#include "offered/io/message.h"

namespace grille::io {

struct Line {
  std::string_view text;  // without its line end
  int64_t number = 0;
};

/// The lines that are not blank.
std::vector<Line> lines_with_text(std::string_view text, int64_t first_number = 1);

/// What a file is read for. The last two may be running text; the last has a separator between documents.
enum class Purpose { examples, streamed_examples, tagged_words, corpus, parted_text };

/// One data file, and what the caller asked for.
struct Source {
  Source(std::filesystem::path file, const DataOptions& given, const Observer& given_observer, Purpose use);

  /// Puts all that is left of the file into `text` and `lines`.
  void read_rest();
  /// Puts the next block in their place. Returns false at the end.
  bool next_block();
  /// Adds the next block to them, likewise.
  bool extend();
  /// The text from the start of `line` on.
  std::string_view from(const Line& line) const { return {line.text.begin(), std::string_view(text).end()}; }

  template <class... Args>
  void warn(MessagePattern<Args...> message, Args&&... args) const {
    observer.warn(about(path, message, std::forward<Args>(args)...));
  }

  std::filesystem::path path;
  std::string shard;  // the same, if it is one of several
  const DataOptions& options;
  const Observer& observer;
  Purpose purpose;
  TextReader reader;
  std::string text;         // but for examples, at first only its start
  std::vector<Line> lines;  // of that; none if the file is empty
  int64_t first_line = 1;   // of `text`
};

/// Calls `visit` on each shard of `name` that is not empty.
void for_each_source(const std::filesystem::path& name, const DataOptions& options, const Observer& observer,
                     Purpose purpose, const std::function<void(Source&)>& visit);

/// `options.format`, or else the one that is detected; for a corpus that may be "text".
std::string_view format_of(const Source& source);

using VisitExample = std::function<void(Example)>;
/// The formats "csv", "tsv" and "pipes".
void read_table(Source& source, std::string_view format, const VisitExample& visit);
/// Any format but "text".
void read_rows(Source& source, std::string_view format, const VisitExample& visit);

}  // namespace grille::io
