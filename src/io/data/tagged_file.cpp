#include "grille/io/corpus_file.h"
#include "io/data/columns.h"
#include "io/data/conll.h"
#include "io/data/json_rows.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/labels.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

TaggedWords tagged_words(const JsonCells& row, const Source& source) {
  const JsonCell& words = row.text;
  const JsonCell& labels = row.label;
  const int64_t line = row.line;
  const auto items_of = [&](const nlohmann::json& list) {
    if (list.is_string()) return words_of(list.get_ref<const std::string&>());
    if (!list.is_array() || std::ranges::any_of(list, &nlohmann::json::is_structured))
      fail_in(source.path, "line {}: {} is neither a string nor a list of words or labels", line,
              quote(list.dump()));
    return map_to_vector(list, spelling_of);
  };
  TaggedWords tagged{.words = items_of(words.value), .line = line, .shard = source.shard};
  for (const std::string& label :
       labels.value.is_null() ? std::vector<std::string>(tagged.words.size()) : items_of(labels.value))
    tagged.labels.push_back(parse_whole_number(label) == -100 ? std::nullopt : label_of(label));
  if (tagged.words.size() != tagged.labels.size())
    fail_in(source.path, "line {}: there are {} labels for {} words", line, tagged.labels.size(),
            tagged.words.size());
  if (words.value.is_string() && labels.value.is_null()) tagged.text = spelling_of(words.value);
  if (const auto names = row.all.find(fmt::format("{}{}", class_names_key, labels.key));
      names != row.all.end())
    tagged.label_names = items_of(*names);
  return tagged;
}

}  // namespace

void for_each_tagged(const std::filesystem::path& path, const DataOptions& options, const Observer& observer,
                     const std::function<void(const TaggedWords&)>& visit, bool needs_labels) {
  DataOptions reading = options;
  for_each_source(path, reading, observer, Purpose::tagged_words, [&](Source& source) {
    if (is_conll(source)) return read_conll(source, visit);
    const std::string_view format = format_of(source);
    reading.uses_labels = format == "jsonl";
    if (format == "jsonl") {
      return for_each_json_cells(source, [&](const JsonCells& row) {
        if (needs_labels && row.label.value.is_null())
          fail_in(source.path, "line {}: the key {} is missing. Mend the row, or pass {}.", row.line,
                  quote(row.label.key.empty() ? "labels" : row.label.key), option("label_column"));
        visit(tagged_words(row, source));
      });
    }
    if (needs_labels || !options.label_column.empty())
      fail_in(source.path,
              "words' labels are read from JSON Lines such as {}, or with {} from CoNLL's columns.",
              R"({"tokens": ["a", "cat"], "labels": ["DET", "NOUN"]})", option("format", "conll"));
    read_rows(source, format, [&](const Example& row) {
      const std::vector<std::string> words = words_of(row.text);
      visit({words, std::vector<std::optional<std::string>>(words.size()), row.line, row.shard, row.text});
    });
  });
}

std::vector<std::string> words_of(std::string_view text) {
  constexpr std::string_view blanks = " \t\n\r\f\v";
  std::vector<std::string> words;
  for (size_t begin = text.find_first_not_of(blanks); begin != std::string_view::npos;) {
    const size_t end = text.find_first_of(blanks, begin);
    words.emplace_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(blanks, end);
  }
  return words;
}

}  // namespace grille::io
