#pragma once

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "core/nearest.h"
#include "grille/io/data_file.h"
#include "io/message.h"
#include "io/strings.h"
#include "train/settings.h"

namespace grille::study {

/// Takes keys out of an object, each checked for its type.
class KeyReader {
 public:
  KeyReader(nlohmann::json& values, std::string source) : values_(values), source_(std::move(source)) {}

  std::optional<std::string> text(const char* key) {
    return one<std::string>(key, &Json::is_string, "a string");
  }
  std::optional<int64_t> count(const char* key) {
    return one<int64_t>(key, &Json::is_number_integer, "a whole number");
  }
  bool flag(const char* key) { return one<bool>(key, &Json::is_boolean, "true or false").value_or(false); }
  std::vector<std::string> texts(const char* key) {
    return list<std::string>(key, &Json::is_string, "a list of strings");
  }
  /// A lone one is read as `--labels` is.
  std::vector<std::string> labels(const char* key) {
    if (values_.contains(key)) values_[key] = train::with_labels_spelled(values_[key]);
    const std::vector<std::string> names = texts(key);
    return names.size() == 1 ? io::read_label_names(names[0], key) : names;
  }
  std::vector<int64_t> counts(const char* key) {
    return list<int64_t>(key, &Json::is_number_integer, "a list of whole numbers");
  }

  /// Throws if a key is left.
  void finish() const {
    if (!values_.empty())
      io::fail_in(source_, "it takes no key {}. {}", io::quote(values_.begin().key()),
                  suggest(values_.begin().key(), asked_));
  }

 private:
  using Json = nlohmann::json;
  using Test = bool (Json::*)() const noexcept;

  template <class Item>
  std::optional<Item> one(const char* key, Test fits, const char* expected) {
    const bool is_list = values_.contains(key) && values_[key].is_array();
    if (is_list) io::fail_in(source_, "{} must be {}, not a list.", key, expected);
    const std::vector<Item> items = list<Item>(key, fits, expected);
    return items.empty() ? std::nullopt : std::optional<Item>(items[0]);
  }

  template <class Item>
  std::vector<Item> list(const char* key, Test fits, const char* expected) {
    asked_.emplace_back(key);
    if (!values_.contains(key)) return {};
    const Json items = values_[key].is_array() ? values_[key] : Json::array({values_[key]});
    if (items.empty() || !std::all_of(items.begin(), items.end(), std::mem_fn(fits)))
      io::fail_in(source_, "{} must be {}, not {}.", key, expected,
                  values_[key].dump(-1, ' ', false, Json::error_handler_t::replace));
    values_.erase(key);
    return items.get<std::vector<Item>>();
  }

  Json& values_;
  std::string source_;
  std::vector<std::string_view> asked_;
};

/// The place of `given` among `names`, which have spaces between them.
template <class Choice>
Choice choice_of(const std::string& given, const char* key, std::string_view names) {
  const std::vector<std::string_view> known = io::split(names, ' ');
  const auto found = std::ranges::find(known, given);
  if (found == known.end()) fail("{} cannot be {}. {}", key, io::quote(given), suggest(given, known));
  return static_cast<Choice>(found - known.begin());
}

/// Names become those of folders and metrics.
inline void check_plain_name(const std::string& name, const std::string& source) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '+';
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain))
    io::fail_in(source, "the name {} may have only letters, digits, _, - and +.", io::quote(name));
}

}  // namespace grille::study
