#include "grille/io/data_file.h"

#include <algorithm>

#include "io/data/encoding.h"
#include "io/data/source.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

std::vector<Example> read_as(std::string_view format, const Source& source) {
  if (format == "jsonl") return read_json_rows(source);
  if (format == "csv") return read_table(source, any_delimiter);
  if (format == "tsv") return read_table(source, "\t");
  if (!source.options.text_column.empty() || !source.options.label_column.empty()) {
    fail_in(source.path,
            "--text-column and --label-column do not apply to the format '{}'. Drop them, or pass --format.",
            format);
  }
  if (format == "pipes") return read_pipes(source);
  std::vector<Example> examples;
  examples.reserve(source.lines.size());
  for (const Line& line : source.lines)
    examples.push_back({.text = std::string(line.text), .line = line.number});
  return examples;
}

void warn_of_gaps(std::span<const Example> examples, const Source& source) {
  const auto warn_of = [&](const char* part, bool (*lacks)(const Example&)) {
    const auto first = std::ranges::find_if(examples, lacks);
    if (first == examples.end()) return;
    source.observer.warn(about(source.path, "no {} in {} of the {} rows, first on line {}", part,
                               std::ranges::count_if(examples, lacks), examples.size(), first->line));
  };
  warn_of("text", [](const Example& example) { return example.text.empty(); });
  if (!source.options.label_column.empty() ||
      std::ranges::any_of(examples, [](const Example& example) { return example.label.has_value(); })) {
    warn_of("label", [](const Example& example) { return !example.label; });
  }
}

}  // namespace

std::vector<Example> read_examples(const std::filesystem::path& path, const DataOptions& options,
                                   const Observer& observer) {
  if (!options.format.empty() && !is_one_of(options.format, row_formats)) {
    fail_in(path, "--format {} is unknown. Use pipes, jsonl, csv, tsv or lines.", quote(options.format));
  }
  const std::string text = read_text(path, options.encoding, observer);
  const Source source{path, options, observer, text, lines_with_text(text)};
  if (source.lines.empty()) fail_in(path, "the file is empty");
  std::vector<Example> examples =
      read_as(options.format.empty() ? detect_format(source) : options.format, source);
  if (examples.empty()) fail_in(path, "the file has no rows");
  warn_of_gaps(examples, source);
  return examples;
}

}  // namespace grille::io
