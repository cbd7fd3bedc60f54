#include "io/data/columns.h"

#include <algorithm>
#include <numeric>

#include "offered/io/strings.h"

namespace grille::io {
namespace {

constexpr std::string_view answer_names =
    "completion output response answer answers solution chosen rejected messages conversations";

/// "Review Text" and "review-text" become "review_text".
std::string canonical(std::string_view name) {
  std::string words = lower_case(trim(name));
  std::ranges::replace_if(words, [](char c) { return c == ' ' || c == '-' || c == '\n'; }, '_');
  return words;
}

[[noreturn]] void refuse_answers(const Source& source, std::string_view name, int64_t line) {
  fail_in(source.path,
          "line {}: {} holds answers, which would be left out. To predict next tokens, give each row "
          "messages, conversations, prompt and completion, or instruction and output, none of them null. Or "
          "join each prompt and its answer in a column 'text', or name one column with {}.",
          line, quote(name), option("text_column"));
}

auto called(std::string_view wanted) {
  return [word = canonical(wanted)](const std::string& name) { return canonical(name) == word; };
}

auto with_role(Role role) {
  return [role](const std::string& name) { return role_of(name) == role; };
}

}  // namespace

Role role_of(std::string_view name, const DataOptions& options) {
  const std::string word = canonical(name);
  const auto is_option = [&](const std::string& option) {
    return !option.empty() && !parse_integer(option) && word == canonical(option);
  };
  if (is_option(options.text_column) || is_option(options.pair_column)) return Role::text;
  if (is_option(options.label_column)) return Role::label;
  if (is_one_of(word,
                "text sentence review review_text content body document comment tweet message prompt input"))
    return Role::text;
  if (is_one_of(word, "label labels gold gold_label class category sentiment polarity target"))
    return Role::label;
  const bool is_id = word.empty() || word.ends_with("_id") || word.starts_with(class_names_key) ||
                     is_one_of(word, "id idx index row # unnamed:_0 __index_level_0__");
  return is_id ? Role::id : Role::unknown;
}

Columns::Columns(std::vector<std::string> own_names, const Source& source, int64_t line, bool numbered)
    : names(std::move(own_names)), source_(&source), line_(line), left_(names.size()) {
  std::iota(left_.begin(), left_.end(), 0);
  const bool are_words = source.purpose == Purpose::tagged_words;
  std::optional<size_t> chosen = take_given(source.options.text_column, "text", numbered);
  label = take_given(source.options.label_column, "label", numbered);
  pair = take_given(source.options.pair_column, "pair", numbered);
  for (const std::string& name : source.options.more_columns) {
    const auto own = std::ranges::find_if(names, called(name));
    const auto index = static_cast<size_t>(own - names.begin());
    if (name == "text" || own == names.end() || (label ? index == label : role_of(*own) == Role::label))
      continue;
    more[name] = index;
    std::erase(left_, index);
    if (!chosen && std::ranges::count(source.options.more_columns, "text") == 0) chosen = index;
  }
  for (const std::string_view name : split(are_words ? "tokens words text" : "text", ' '))
    chosen = chosen ? chosen : take_one(where(called(name)), "text");
  const bool is_named = chosen.has_value();
  for (const std::string& name : names) {
    if (!is_named && source.purpose == Purpose::corpus && is_one_of(canonical(name), answer_names))
      refuse_answers(source, name, line);
  }
  if (!chosen) chosen = take_one(where(with_role(Role::text)), "text");
  for (const std::string_view name : split(are_words ? "labels tags ner_tags" : "label", ' '))
    label = label || !source.options.uses_labels ? label : take_one(where(called(name)), "label");
  if (!label && source.options.uses_labels && !are_words)
    label = take_one(where(with_role(Role::label)), "label");
  if (const Indices rest = where(with_role(Role::unknown)); !chosen && rest.size() == 1)
    chosen = take_one(rest, "text");
  if (!chosen)
    fail_in(source.path, "line {}: cannot tell which of {} is the text. Name it with {}.{}", line,
            quote_all(names), option("text_column"),
            !names.empty() && names[0] == "columns" ? pandas_advice : "");
  text = *chosen;
  left_ = where(std::not_fn(with_role(Role::id)));
  if (!is_named) rivals_ = left_;
}

Columns::Indices Columns::where(const std::function<bool(const std::string&)>& matches) const {
  Indices found;
  std::ranges::copy_if(left_, back_inserter(found), [&](size_t index) { return matches(names[index]); });
  return found;
}

std::optional<size_t> Columns::take_one(const Indices& candidates, std::string_view what) {
  if (candidates.empty()) return std::nullopt;
  if (candidates.size() > 1)
    fail_in(source_->path, "line {}: any of {}, {} could be the {}. Give its name or number with {}.", line_,
            quote(names[candidates[0]]), quote(names[candidates[1]]), what,
            option(fmt::format("{}_column", what)));
  std::erase(left_, candidates[0]);
  return candidates[0];
}

std::optional<size_t> Columns::take_given(const std::string& given, std::string_view what, bool numbered) {
  if (given.empty()) return std::nullopt;
  Indices found = where([&](const std::string& name) { return name == given; });
  if (found.empty()) found = where(called(given));
  const size_t number = numbered ? parse_integer(given).value_or(0) : 0;
  if (found.empty() && std::ranges::count(left_, number - 1) > 0) found = {number - 1};
  if (found.empty())
    fail_in(source_->path, "line {}: {} {} is not among {}{}", line_, option(fmt::format("{}_column", what)),
            quote(given), quote_all(names), left_.size() == names.size() ? "" : ", apart from the text");
  return take_one(found, what);
}

void Columns::see(const std::function<std::string(size_t)>& cell, int64_t line) {
  const auto is_letter = [](unsigned char byte) { return byte >= 0x80 || std::isalpha(byte) != 0; };
  std::erase_if(rivals_, [&](size_t rival) {
    const std::string held = cell(rival);
    const bool is_text = std::ranges::any_of(held, is_letter) && !parse_number(held);
    const bool is_target = source_->purpose == Purpose::corpus && canonical(names[rival]) == "target" &&
                           is_one_of(canonical(names[text]), "prompt input");
    if (is_target && is_text) refuse_answers(*source_, names[rival], line);
    if (!is_target && (!is_text || (is_word(held) && role_of(names[rival]) == Role::label))) return false;
    if (std::ranges::count(unread, names[rival]) == 0) unread.push_back(names[rival]);
    return true;
  });
}

void Columns::finish() const {
  if (!unread.empty())
    source_->warn("the text is taken from {}, and that in {} is not read. {} settles it.", quote(names[text]),
                  quote_all(unread), option("text_column"));
  std::vector<std::string> left;
  for (const size_t index : where(std::not_fn(with_role(Role::text)))) left.push_back(names[index]);
  if (!label && source_->options.uses_labels && !left.empty())
    source_->warn("read without labels. If one of {} holds them, pass {}.", quote_all(left),
                  option("label_column"));
}

}  // namespace grille::io
