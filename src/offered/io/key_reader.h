#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/core/message.h"

namespace grille::io {

template <class Key, class Value, class... Rest>
struct Members;
/// The JSON library's tree, with each object's members in the file's order.
using OrderedJson = nlohmann::basic_json<Members>;

/// A place in a config, a tokenizer's file, a recipe or a study. Asking for the wrong type throws an Error
/// that names the file and the place: "tokenizer.json: model.merges[7] must be a string, not 3." It remembers
/// which keys were asked for, so that none is passed over in silence.
class KeyReader {
 public:
  explicit KeyReader(const std::filesystem::path& file);
  static KeyReader parse(std::string_view text, const std::filesystem::path& file);
  /// `source` starts each message.
  KeyReader(const nlohmann::json& value, const Message& source);
  KeyReader(const nlohmann::json& value, const std::string& source) : KeyReader(value, Message{{source}}) {}

  /// A member of an object. One that is absent reads as null.
  KeyReader operator[](std::string_view key) const;
  std::vector<KeyReader> members() const;
  std::string_view key() const { return key_; }
  std::vector<KeyReader> items() const;
  /// The items of a list that must have two.
  std::pair<KeyReader, KeyReader> pair() const;

  bool is_absent() const { return is_absent_; }
  bool is_null() const;
  /// Neither null nor {}.
  bool is_given() const;
  bool is_text() const;
  bool is_object() const;

  // A fallback stands in for null. A text lasts as long as any reader of its document.
  std::string_view text(std::optional<std::string_view> fallback = {}) const;
  bool flag(std::optional<bool> fallback = {}) const;
  double real() const;
  double positive(std::optional<double> fallback = {}) const;
  int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  /// A size: from `least` to 2^30.
  int64_t count(std::optional<int64_t> fallback = {}, int64_t least = 1) const {
    return fallback && is_null() ? *fallback : integer(least, 1 << 30);
  }

  /// For bool, int64_t, double and std::string.
  template <class Type>
  std::optional<Type> optional() const {
    if (is_null()) return std::nullopt;
    if constexpr (std::is_same_v<Type, bool>)
      return flag();
    else if constexpr (std::is_integral_v<Type>)
      return integer();
    else if constexpr (std::is_floating_point_v<Type>)
      return real();
    else
      return Type(text());
  }
  /// Null is a list of none, and a lone value a list of one.
  std::vector<KeyReader> one_or_many() const;
  template <class Type>
  std::vector<Type> list() const {
    std::vector<Type> values;
    for (const KeyReader& item : one_or_many()) {
      if (item.is_null()) item.refuse("must not be null");
      values.push_back(*item.optional<Type>());
    }
    return values;
  }

  /// The place of this text among `names`, which has a space between each two.
  size_t choice(std::string_view names) const;
  /// The same as an enum, or as false and true.
  template <class Enum>
  Enum choice(std::string_view names, Enum fallback) const {
    return is_given() ? static_cast<Enum>(choice(names)) : fallback;
  }
  /// What this text stands for in `choices`.
  template <class Choice, size_t size>
  Choice choose(const std::pair<std::string_view, Choice> (&choices)[size]) const {
    for (const auto& [name, value] : choices) {
      if (name == text()) return value;
    }
    refuse_value();
  }

  nlohmann::json json() const;
  std::string source() const;

  /// Counts these keys as asked for.
  void pass_over(std::initializer_list<std::string_view> keys) const;
  /// The members that nothing asked for.
  std::vector<KeyReader> unread() const;
  /// Refuses such a member unless it is `known`, and suggests a key that was asked for.
  void allow_only(std::initializer_list<std::string_view> known = {}) const;

  /// Throws "file: place problem."
  [[noreturn]] void refuse(std::string_view problem) const;
  /// Throws "file: place = value is not implemented. detail"
  [[noreturn]] void refuse_value(std::string_view detail = {}) const;

 private:
  struct Document;
  explicit KeyReader(std::shared_ptr<Document> document);
  KeyReader at(const OrderedJson& node, std::string_view key = {}) const;
  void expect(bool fits, std::string_view expected) const;

  std::shared_ptr<Document> document_;
  const OrderedJson* node_;  // if it is absent, the object that lacks it
  std::string_view key_;
  bool is_absent_ = false;
};

}  // namespace grille::io
