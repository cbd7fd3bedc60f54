#include "io/data/columns.h"

#include <algorithm>
#include <functional>

#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

/// "Review Text" and "review-text" become "review_text".
std::string canonical(std::string_view name) {
  std::string words = lower_case(trim(name));
  std::ranges::replace_if(words, [](char c) { return c == ' ' || c == '-' || c == '\n'; }, '_');
  return words;
}

class Chooser {
 public:
  Chooser(std::span<const std::string> names, const Source& source, int64_t line)
      : names_(names), source_(source), line_(line) {}

  Columns choose() {
    const DataOptions& options = source_.options;
    std::optional<size_t> text = take_named(options.text_column, "text");
    std::optional<size_t> label = take_named(options.label_column, "label");
    if (!text) text = take_usual(Role::text, "text");
    if (!label && !options.uses_labels) {
      if (!text && !with_role(Role::label).empty()) text = take_one(with_role(Role::unknown), "text");
      if (text) return {*text};
    }
    if (!label) label = take_usual(Role::label, "label");
    // Beside a label, the one column left can only be the text.
    if (!text && label) text = take_one(with_role(Role::unknown), "text");
    if (!text) {
      fail_in(source_.path, "line {}: cannot tell which of {} is the text. Name it with --text-column.",
              line_, quote_all(names_));
    }
    if (const Indices left = with_role(Role::unknown); !label && !left.empty()) {
      source_.observer.warn(about(
          source_.path, "read without labels. If one of {} holds them, pass --label-column.", listed(left)));
    }
    return {*text, label};
  }

 private:
  using Indices = std::vector<size_t>;

  Indices where(const std::function<bool(const std::string&)>& matches) const {
    Indices found;
    for (size_t index = 0; index < names_.size(); ++index) {
      if (std::ranges::count(taken_, index) == 0 && matches(names_[index])) found.push_back(index);
    }
    return found;
  }

  Indices with_role(Role role) const {
    return where([&](const std::string& name) { return role_of(name, {}) == role; });
  }

  Indices called(std::string_view wanted) const {
    return where([&](const std::string& name) { return canonical(name) == canonical(wanted); });
  }

  std::string listed(const Indices& indices) const {
    std::vector<std::string> names;
    for (const size_t index : indices) names.push_back(names_[index]);
    return quote_all(names);
  }

  std::optional<size_t> take_one(const Indices& candidates, std::string_view what) {
    if (candidates.empty()) return std::nullopt;
    if (candidates.size() > 1) {
      fail_in(source_.path, "line {}: any of {} could be the {}. Give its name or number with --{}-column.",
              line_, listed(candidates), what, what);
    }
    return taken_.emplace_back(candidates[0]);
  }

  std::optional<size_t> take_named(const std::string& option, std::string_view what) {
    if (option.empty()) return std::nullopt;
    Indices found = where([&](const std::string& name) { return name == option; });
    if (found.empty()) found = called(option);
    const int64_t number = parse_integer(option).value_or(0);
    if (found.empty() && number >= 1 && number <= std::ssize(names_) &&
        std::ranges::count(taken_, number - 1) == 0) {
      found.push_back(number - 1);
    }
    if (found.empty()) {
      fail_in(source_.path, "line {}: --{}-column {} is not among {}{}", line_, what, quote(option),
              quote_all(names_), taken_.empty() ? "" : ", apart from the text");
    }
    return take_one(found, what);
  }

  /// A column called just "text" or "label" wins over the other usual names.
  std::optional<size_t> take_usual(Role role, std::string_view what) {
    const Indices plain = called(what);
    return take_one(plain.empty() ? with_role(role) : plain, what);
  }

  std::span<const std::string> names_;
  const Source& source_;
  int64_t line_;
  Indices taken_;
};

}  // namespace

Role role_of(std::string_view name, const DataOptions& options) {
  const std::string word = canonical(name);
  const auto is_option = [&](const std::string& option) {
    return !option.empty() && !parse_integer(option) && word == canonical(option);
  };
  if (is_option(options.text_column)) return Role::text;
  if (is_option(options.label_column)) return Role::label;
  if (is_one_of(
          word,
          "text sentence review review_text content body document comment tweet message prompt input")) {
    return Role::text;
  }
  if (is_one_of(word, "label labels gold gold_label class category sentiment polarity target"))
    return Role::label;
  const bool is_id =
      word.empty() || word.ends_with("_id") || is_one_of(word, "id idx index row # unnamed:_0");
  return is_id ? Role::id : Role::unknown;
}

Columns choose_columns(std::span<const std::string> names, const Source& source, int64_t line) {
  return Chooser(names, source, line).choose();
}

}  // namespace grille::io
