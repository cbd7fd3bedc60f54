#include "grille/io/corpus_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/io/file.h"
#include "io/data/encoding.h"
#include "io/data/source.h"
#include "io/json_file.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

/// `visit` gets each line with its line break.
void for_each_line(const std::filesystem::path& path, const std::string& encoding, const Observer& observer,
                   const std::function<void(const Line&)>& visit) {
  for_each_block(path, encoding, observer, [&](std::string_view text, int64_t number) {
    while (!text.empty()) {
      const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
      visit({text.substr(0, length), number++});
      text.remove_prefix(length);
    }
  });
}

/// The member called `chosen`, or else the first of the `usual` names.
const nlohmann::json& member_of(const nlohmann::json& row, const std::string& chosen,
                                std::initializer_list<const char*> usual, const std::filesystem::path& path,
                                const Line& line) {
  if (!row.is_object())
    fail_in(path, "line {}: expected a JSON object, not {}", line.number, quote(trim(line.text)));
  if (row.contains(chosen) && !chosen.empty()) return row[chosen];
  for (const char* name : usual) {
    if (chosen.empty() && row.contains(name)) return row[name];
  }
  fail_in(path, "line {}: the key {} is missing. Mend the row, or name another column.", line.number,
          quote(chosen.empty() ? *usual.begin() : chosen));
}

std::string corpus_format(const std::filesystem::path& path, const CorpusOptions& options) {
  if (!options.data.format.empty()) return options.data.format;
  const std::string extension = extension_of(path);
  if (is_one_of(extension, ".json .csv .tsv .tab")) return {};
  struct Seen {
    bool is_json;
    bool is_array;
  };
  try {
    for_each_block(path, options.data.encoding, {}, [](std::string_view text, int64_t) {
      throw Seen{starts_as_json(text), trim(text).starts_with('[')};
    });
  } catch (const Seen& seen) {
    if (seen.is_json || is_one_of(extension, ".jsonl .ndjson")) return seen.is_array ? "" : "jsonl";
  }
  return "text";
}

}  // namespace

void for_each_passage(const std::filesystem::path& path, const CorpusOptions& options,
                      const Observer& observer, const std::function<void(std::string_view, bool)>& visit) {
  const DataOptions& data = options.data;
  const std::string format = corpus_format(path, options);
  if (options.separator && format != "text") fail_in(path, "a separator applies to running text only");
  if (!is_one_of(format, "text lines jsonl") || format.empty()) {
    for (const Example& row : read_examples(path, data, observer)) visit(row.text, true);
    return;
  }
  if (!data.text_column.empty() && format != "jsonl") fail_in(path, "the format '{}' has no columns", format);
  bool has_parted = false;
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
    const nlohmann::json& text =
        row.is_string() ? row
                        : member_of(row, data.text_column, {"text", "content", "Text", "TEXT"}, path, line);
    if (!text.is_string())
      fail_in(path, "line {}: the text is {}, not a string", line.number, text.type_name());
    visit(text.get_ref<const std::string&>(), true);
  });
  if (options.separator && !has_parted)
    observer.warn(
        about(path, "no line is the separator {}, so it is one document.", quote(*options.separator)));
  visit({}, true);
}

void for_each_tagged(const std::filesystem::path& path, const DataOptions& options, const Observer& observer,
                     const std::function<void(const TaggedWords&)>& visit, bool needs_labels) {
  if (!options.format.empty() && options.format != "jsonl")
    fail_in(path, "tagged words are read from JSON Lines only");
  for_each_line(path, options.encoding, observer, [&](const Line& line) {
    if (trim(line.text).empty()) return;
    if (!trim(line.text).starts_with('{'))
      fail_in(path,
              R"(line {}: expected JSON Lines such as {{"tokens": ["a", "cat"], "labels": ["DET", "NOUN"]}})",
              line.number);
    const nlohmann::json row = parse_json(trim(line.text), path, RepeatedKeys::refuse, line.number);
    const auto items = [&](const nlohmann::json& list) {
      if (!list.is_array() && !list.is_string())
        fail_in(path, "line {}: {} is neither a list nor a string", line.number, quote(list.dump()));
      return list.is_string() ? nlohmann::json(words_of(list.get_ref<const std::string&>())) : list;
    };
    const auto spelling = [&](const nlohmann::json& item) {
      if (item.is_structured())
        fail_in(path, "line {}: {} is not one word or label", line.number, quote(item.dump()));
      return item.is_string() ? item.get<std::string>() : item.dump();
    };
    TaggedWords tagged{.line = line.number};
    for (const auto& word :
         items(member_of(row, options.text_column, {"tokens", "words", "text"}, path, line)))
      tagged.words.push_back(spelling(word));
    if (!needs_labels && options.label_column.empty() && !row.contains("labels") && !row.contains("tags") &&
        !row.contains("ner_tags")) {
      tagged.labels.resize(tagged.words.size());
      return visit(tagged);
    }
    for (const auto& label :
         items(member_of(row, options.label_column, {"labels", "tags", "ner_tags"}, path, line)))
      tagged.labels.push_back(label.is_null() || label == -100
                                  ? std::nullopt
                                  : std::optional<std::string>(trim(spelling(label))));
    if (tagged.words.size() != tagged.labels.size())
      fail_in(path, "line {}: there are {} labels for {} words", line.number, tagged.labels.size(),
              tagged.words.size());
    visit(tagged);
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
