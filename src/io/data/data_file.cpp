#include "grille/io/data_file.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "grille/io/corpus_file.h"
#include "io/data/columns.h"
#include "io/data/json_rows.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/labels.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

void read_json_examples(Source& source, const VisitExample& visit) {
  for_each_json_cells(source, [&](const JsonCells& row) {
    const auto& [text, label, pair, all, line, columns] = row;
    const bool is_list = source.options.has_label_lists && label.value.is_array() &&
                         std::ranges::none_of(label.value, &nlohmann::json::is_structured);
    for (const auto& [what, cell] : {std::pair{"text", text}, {"label", label}, {"pair", pair}}) {
      if (cell.value.is_structured() && (!is_list || &cell.value != &label.value))
        fail_in(source.path, "line {}: {} is an {}, not one {}. Choose another key with {}.{}", line,
                quote(cell.key), cell.value.type_name(), what, option(fmt::format("{}_column", what)),
                cell.value.is_object() ? pandas_advice : "");
    }
    const std::string labels = is_list
                                   ? fmt::to_string(fmt::join(map_to_vector(label.value, spelling_of), ","))
                                   : spelling_of(label.value);
    Example example{spelling_of(text.value), label_of(labels), line, {}, spelling_of(pair.value)};
    for (const auto& [name, column] : columns.more) {
      const std::string& key = columns.names[column];
      if (all.contains(key)) example.columns[name] = spelling_of(all[key]);
    }
    visit(std::move(example));
  });
}

/// Calls `visit(block, first_line)` on whole lines, to the end of the file.
void for_each_block(Source& source, const std::function<void(std::string_view, int64_t)>& visit) {
  int64_t line = 1;
  do {
    visit(source.text, line);
    line += std::ranges::count(source.text, '\n');
    source.text.clear();
  } while (source.reader.append_block(source.text));
}

void read_running_text(Source& source, const std::optional<std::string>& separator,
                       const std::function<void(std::string_view, bool)>& visit) {
  bool has_parted = false;
  for_each_block(source, [&](std::string_view text, int64_t) {
    while (!text.empty()) {
      const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      const bool parts = separator && trim(line) == trim(*separator);
      has_parted = has_parted || parts;
      visit(parts ? "" : line, parts);
      text.remove_prefix(line.size());
    }
  });
  if (separator && !has_parted)
    source.warn("no line is the separator {}, so it is one document.", quote(*separator));
  visit({}, true);
}

}  // namespace

void read_rows(Source& source, std::string_view format, const VisitExample& visit) {
  struct Gap {
    int64_t count = 0;
    int64_t first_line = 0;
  } texts, labels, pairs;
  int64_t rows = 0;
  const VisitExample count = [&](Example row) {
    if (row.text.empty() && texts.count++ == 0) texts.first_line = row.line;
    if (!row.label && labels.count++ == 0) labels.first_line = row.line;
    if (row.pair.empty() && !source.options.pair_column.empty() && pairs.count++ == 0)
      pairs.first_line = row.line;
    ++rows;
    row.shard = source.shard;
    visit(std::move(row));
  };
  if (format == "jsonl") {
    read_json_examples(source, count);
  } else if (format == "lines") {
    for_each_block(source, [&](std::string_view text, int64_t first) {
      for (const Line& line : lines_with_text(text, first))
        count({.text = std::string(line.text), .line = line.number});
    });
  } else {
    if (source.purpose != Purpose::streamed_examples) source.read_rest();
    read_table(source, format, count);
  }
  if (rows == 0 && source.shard.empty()) fail_in(source.path, "the file has no rows");
  if (rows == 0) source.warn("it has no rows.");
  if (!source.options.uses_labels || source.options.has_label_lists ||
      (labels.count == rows && source.options.label_column.empty()))
    labels = {};
  for (const auto& [part, gap] : {std::pair{"text", texts}, {"label", labels}, {"second text", pairs}}) {
    if (gap.count > 0)
      source.warn("no {} in {} of the {} rows, first on line {}", part, gap.count, rows, gap.first_line);
  }
}

std::vector<Example> read_examples(const std::filesystem::path& path, const DataOptions& options,
                                   const Observer& observer) {
  std::vector<Example> examples;
  for_each_source(path, options, observer, Purpose::examples, [&](Source& source) {
    read_rows(source, format_of(source), [&](Example row) { examples.push_back(std::move(row)); });
  });
  if (examples.empty()) fail_in(path, "no shard has rows");
  return examples;
}

void for_each_example(const std::filesystem::path& path, const DataOptions& options, const Observer& observer,
                      const VisitExample& visit) {
  for_each_source(path, options, observer, Purpose::streamed_examples,
                  [&](Source& source) { read_rows(source, format_of(source), visit); });
}

void for_each_passage(const std::filesystem::path& path, const CorpusOptions& options,
                      const Observer& observer, const std::function<void(std::string_view, bool)>& visit) {
  DataOptions data = options.data;
  data.uses_labels = false;
  const Purpose purpose = options.separator ? Purpose::parted_text : Purpose::corpus;
  for_each_source(path, data, observer, purpose, [&](Source& source) {
    const std::string_view format = format_of(source);
    if (format == "text") return read_running_text(source, options.separator, visit);
    if (options.separator) fail_in(source.path, "a separator applies to running text only");
    read_rows(source, format, [&](const Example& row) { visit(row.text, true); });
  });
}

}  // namespace grille::io
