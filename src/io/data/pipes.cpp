#include <algorithm>

#include "io/data/columns.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

struct Halves {
  std::string_view left;
  std::string_view right;
};

Halves cut(std::string_view line, size_t at) {
  return {trim(line.substr(0, at)), trim(line.substr(at + pipes.size()))};
}

/// If the line is a header, whether it puts the label first.
std::optional<bool> header_order(const Line& line) {
  const auto [left, right] = cut(line.text, line.text.find(pipes));
  const Role first = role_of(left, {});
  if (first == Role::label && role_of(right, {}) == Role::text) return true;
  if (first == Role::text && role_of(right, {}) == Role::label) return false;
  return std::nullopt;
}

}  // namespace

std::vector<Example> read_pipes(const Source& source) {
  const size_t first = std::ranges::find_if(source.lines, has_pipes) - source.lines.begin();
  const bool may_be_header = first < source.lines.size() && first <= max_title_lines;
  const std::optional<bool> order = may_be_header ? header_order(source.lines[first]) : std::nullopt;
  if (order) warn_of_title(source, first);

  std::vector<Example> examples;
  for (const Line& line : std::span(source.lines).subspan(order ? first + 1 : 0)) {
    if (!has_pipes(line)) {
      fail_in(source.path,
              "line {}: expected 'label ||| text', but found {}. For plain text, pass --format lines.",
              line.number, quote(line.text));
    }
    // The text may hold the separator too, so the cut is the one nearest to the label.
    const bool label_first = order.value_or(true);
    const auto [left, right] = cut(line.text, label_first ? line.text.find(pipes) : line.text.rfind(pipes));
    examples.push_back(label_first ? example_from(right, left, line.number)
                                   : example_from(left, right, line.number));
  }
  const auto looks_swapped = [](const Example& example) {
    return parse_integer(example.text) && example.label && !parse_integer(*example.label);
  };
  if (!order && source.options.format.empty() && std::ranges::all_of(examples, looks_swapped)) {
    fail_in(source.path,
            "line {}: the labels seem to follow the texts. Add the header 'text ||| label', or pass --format "
            "pipes if they do not.",
            examples[0].line);
  }
  return examples;
}

}  // namespace grille::io
