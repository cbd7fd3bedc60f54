// Gold labels that are numbers, or several for a row.

#include <algorithm>

#include "grille/io/data_file.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/labels.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

// A table holds a list as Python prints it.
std::vector<std::string> items_in(const Example& example) {
  std::string list = example.label.value_or("");
  const bool is_bracketed = list.starts_with('[') && list.ends_with(']');
  if (is_bracketed)
    std::erase_if(list = list.substr(1, list.size() - 2),
                  [](char letter) { return letter == '\'' || letter == '"'; });
  std::ranges::replace_if(list, [](char letter) { return letter == ';' || letter == '|'; }, ',');
  if (is_bracketed && list.find(',') == list.npos && list.find_first_not_of("0123456789. ") == list.npos)
    std::ranges::replace(list, ' ', ',');
  std::vector<std::string> items;
  for (const std::string_view item : split(list, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

}  // namespace

std::vector<std::optional<double>> gold_numbers(std::span<const Example> examples,
                                                const std::filesystem::path& path) {
  return map_to_vector(examples, [&](const Example& example) -> std::optional<double> {
    if (!example.label || lower_case(*example.label) == "nan") return std::nullopt;
    const std::optional<double> number = parse_number(*example.label);
    if (!number)
      fail("{}: the label {} is no number, and the model's head gives numbers.", place_of(example, path),
           quote(*example.label));
    return number;
  });
}

SplitLabels split_labels(std::span<const Example> examples) {
  const std::vector<std::vector<std::string>> lists = map_to_vector(examples, items_in);
  const bool are_flags = std::ranges::all_of(lists, [&](const std::vector<std::string>& items) {
    return items.size() > 1 && items.size() == lists[0].size() &&
           std::ranges::all_of(items, [](const std::string& item) {
             return parse_number(item) == 0 || parse_number(item) == 1;
           });
  });
  SplitLabels all;
  for (size_t row = 0; row < lists.size(); ++row) {
    for (size_t index = 0; index < lists[row].size(); ++index) {
      if (are_flags && parse_number(lists[row][index]) == 0) continue;
      all.labels.push_back({.label = are_flags ? std::to_string(index) : lists[row][index],
                            .line = examples[row].line,
                            .shard = examples[row].shard});
      all.rows.push_back(row);
    }
  }
  return all;
}

}  // namespace grille::io
