#include "grille/io/corpus_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/io/file.h"
#include "io/data/columns.h"
#include "io/data/encoding.h"
#include "io/data/source.h"
#include "io/json_file.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

/// The first row settles the `key`, by the same names as in a file that is read whole.
const nlohmann::json& text_of(const nlohmann::json& row, std::optional<std::string>& key,
                              const Source& source, const Line& line) {
  if (!row.is_object())
    fail_in(source.path, "line {}: expected a JSON object, not {}", line.number, quote(trim(line.text)));
  if (!key && source.options.text_column.empty() && row.contains("text")) key = "text";
  if (!key) {
    std::vector<std::string> names;
    for (const auto& member : row.items()) names.push_back(member.key());
    key = names[choose_columns(names, source, line.number).text];
  }
  if (!row.contains(*key))
    fail_in(source.path, "line {}: the key {} is missing. Mend the row, or name another column.", line.number,
            quote(*key));
  return row[*key];
}

/// Whether a reader of rows would find anything but plain lines, or be in doubt.
bool could_be_rows(const Source& start) {
  bool doubts = false;
  const Observer noting{{}, [&](const std::string&) { doubts = true; }};
  try {
    return detect_format({start.path, start.options, noting, start.text, start.lines}) != "lines" || doubts;
  } catch (const Error&) {
    return true;
  }
}

/// Empty for what `read_examples` is to detect and read whole.
std::string corpus_format(const std::filesystem::path& path, const CorpusOptions& options,
                          const Observer& observer) {
  if (!options.data.format.empty()) return options.data.format;
  const std::string extension = extension_of(path);
  if (is_one_of(extension, ".json .csv .tsv .tab")) return {};
  if (std::error_code ignored; std::filesystem::is_other(path, ignored))
    fail_in(path, "a pipe can be read only once, so its format cannot be detected. Pass --format.");
  struct Seen {
    const char* format;
  };
  // The first block decides.
  try {
    for_each_block(path, options.data.encoding, {}, [&](std::string_view text, int64_t) {
      if (starts_as_json(text) || is_one_of(extension, ".jsonl .ndjson"))
        throw Seen{trim(text).starts_with('[') ? "" : "jsonl"};
      const Observer silent;
      const Source start{path, options.data, silent, text, lines_with_text(text)};
      if (options.separator || start.lines.empty()) throw Seen{"text"};
      if (has_labelled_rows(start) || !options.data.text_column.empty()) throw Seen{""};
      if (could_be_rows(start))
        observer.warn(
            about(path, "it could hold rows with labels, and is read as running text. --format settles it."));
      throw Seen{"text"};
    });
  } catch (const Seen& seen) {
    return seen.format;
  }
  return "text";
}

}  // namespace

void for_each_passage(const std::filesystem::path& path, const CorpusOptions& options,
                      const Observer& observer, const std::function<void(std::string_view, bool)>& visit) {
  DataOptions data = options.data;
  data.uses_labels = false;
  const std::string format = corpus_format(path, options, observer);
  if (options.separator && format != "text") fail_in(path, "a separator applies to running text only");
  if (!is_one_of(format, "text lines jsonl") || format.empty()) {
    for (const Example& row : read_examples(path, data, observer)) visit(row.text, true);
    return;
  }
  if (!data.text_column.empty() && format != "jsonl") fail_in(path, "the format '{}' has no columns", format);
  bool has_parted = false;
  std::optional<std::string> key;
  for_each_line(path, data.encoding, observer, [&](const Line& line) {
    const std::string_view bare = trim(line.text);
    if (format == "text") {
      const bool parts = options.separator && bare == trim(*options.separator);
      has_parted = has_parted || parts;
      return visit(parts ? "" : line.text, parts);
    }
    if (bare.empty()) return;
    if (format == "lines") return visit(line.text.substr(0, line.text.find('\n')), true);
    const nlohmann::json row = parse_json(bare, path, RepeatedKeys::refuse, line.number);
    const nlohmann::json& text = row.is_string() ? row : text_of(row, key, {path, data, Observer()}, line);
    if (!text.is_string())
      fail_in(path, "line {}: the text is {}, not a string", line.number, text.type_name());
    visit(text.get_ref<const std::string&>(), true);
  });
  if (options.separator && !has_parted)
    observer.warn(
        about(path, "no line is the separator {}, so it is one document.", quote(*options.separator)));
  visit({}, true);
}

}  // namespace grille::io
