#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "grille/io/corpus_file.h"
#include "io/data/encoding.h"
#include "io/json_file.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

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
  fail_in(path, "line {}: the key {} is missing. Mend the row, or pass --text-column or --label-column.",
          line.number, quote(chosen.empty() ? *usual.begin() : chosen));
}

}  // namespace

void for_each_tagged(const std::filesystem::path& path, const DataOptions& options, const Observer& observer,
                     const std::function<void(const TaggedWords&)>& visit, bool needs_labels) {
  if (!options.format.empty() && options.format != "jsonl")
    fail_in(path, "tagged words are read from JSON Lines only");
  bool has_hinted = false;
  for_each_line(path, options.encoding, observer, [&](const Line& line) {
    if (trim(line.text).empty()) return;
    if (!trim(line.text).starts_with('{'))
      fail_in(path,
              R"(line {}: expected JSON Lines such as {{"tokens": ["a", "cat"], "labels": ["DET", "NOUN"]}})",
              line.number);
    const nlohmann::json row =
        with_lower_keys(parse_json(trim(line.text), path, RepeatedKeys::refuse, line.number));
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
    const nlohmann::json& words =
        member_of(row, options.text_column, {"tokens", "words", "text"}, path, line);
    for (const auto& word : items(words)) tagged.words.push_back(spelling(word));
    if (!needs_labels && options.label_column.empty() && !row.contains("labels") && !row.contains("tags") &&
        !row.contains("ner_tags")) {
      const auto is_as_long = [&](const nlohmann::json& list) {
        return list.is_array() && list.size() == tagged.words.size();
      };
      const int64_t own = is_as_long(words) ? 1 : 0;
      if (std::count_if(row.begin(), row.end(), is_as_long) > own && !std::exchange(has_hinted, true))
        observer.warn(about(path, "line {} is read without labels. If a key holds them, pass --label-column.",
                            line.number));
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
