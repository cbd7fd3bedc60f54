#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/json_document.h"

namespace grille::text {

/// A place in a document, which must outlive it. Asking for the wrong type throws an Error that names the
/// file and the place, as in "tokenizer.json: model.merges[7] must be a string".
class JsonValue {
 public:
  explicit JsonValue(const JsonDocument& document) : document_(&document) {}

  /// Also true for a member that is absent.
  bool is_null() const { return kind() == Kind::null; }
  bool is_string() const { return kind() == Kind::string; }
  bool is_object() const { return kind() == Kind::object; }
  bool is_zero() const;

  std::string_view string() const;
  std::string_view string_or(std::string_view fallback) const { return is_null() ? fallback : string(); }
  /// A string of one character.
  std::string_view character() const;
  bool boolean() const;
  bool boolean_or(bool fallback) const { return is_null() ? fallback : boolean(); }
  double real() const;
  /// An integer from 0 to `highest`.
  int64_t natural(int64_t highest) const;

  /// What this string stands for in `choices`. Any other string is refused as not supported.
  template <class Choice, size_t count>
  Choice choose(const std::pair<std::string_view, Choice> (&choices)[count]) const {
    for (const auto& [name, choice] : choices) {
      if (name == string()) return choice;
    }
    refuse_unsupported();
  }

  /// A member of an object. `name` must outlive the result.
  JsonValue operator[](std::string_view name) const;
  /// The values of an object, each of which knows its `key`.
  std::vector<JsonValue> members() const;
  std::string_view key() const;
  std::vector<JsonValue> items() const;
  /// The items of an array that must have two.
  std::pair<JsonValue, JsonValue> pair() const;

  /// Throws "file: place problem".
  [[noreturn]] void refuse(std::string_view problem) const;
  /// Refuses this string as one that is not implemented.
  [[noreturn]] void refuse_unsupported() const;
  /// Refuses a member other than "type" and `known`, since it might change the result.
  void allow_only(std::initializer_list<std::string_view> known) const;

 private:
  using Kind = JsonDocument::Kind;

  const JsonDocument::Node& node() const { return document_->nodes[index_]; }
  Kind kind() const { return absent_.empty() ? node().kind : Kind::null; }
  JsonValue at(uint32_t index) const;
  void expect(Kind wanted, std::string_view description) const;
  std::vector<JsonValue> children() const;
  std::string place() const;

  const JsonDocument* document_;
  uint32_t index_ = 0;
  std::string_view absent_;  // when not empty, this stands for the member that node `index_` lacks
};

}  // namespace grille::text
