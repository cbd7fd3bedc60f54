#include "text/json_value.h"

#include <algorithm>
#include <bit>

#include "io/message.h"
#include "text/utf8.h"

namespace grille::text {

bool JsonValue::is_zero() const {
  return (kind() == Kind::integer || kind() == Kind::real) && node().number == 0;
}

std::string_view JsonValue::string() const {
  expect(Kind::string, "a string");
  return std::string_view(document_->strings).substr(node().number, node().size);
}

std::string_view JsonValue::character() const {
  const std::string_view text = string();
  if (text.empty() || !std::ranges::all_of(text.substr(1), is_continuation)) refuse("must be one character");
  return text;
}

bool JsonValue::boolean() const {
  expect(Kind::boolean, "true or false");
  return node().number != 0;
}

double JsonValue::real() const {
  if (kind() == Kind::integer) return static_cast<double>(node().number);
  expect(Kind::real, "a number");
  return std::bit_cast<double>(node().number);
}

int64_t JsonValue::natural(int64_t highest) const {
  expect(Kind::integer, "an integer");
  const int64_t value = node().number;
  if (value < 0 || value > highest) refuse(fmt::format("is {}, out of the range 0 to {}", value, highest));
  return value;
}

JsonValue JsonValue::operator[](std::string_view name) const {
  JsonValue found = *this;
  found.absent_ = name;
  for (const JsonValue& member : members()) {
    if (member.key() == name) found = member;
  }
  return found;
}

std::vector<JsonValue> JsonValue::members() const {
  expect(Kind::object, "an object");
  return children();
}

std::string_view JsonValue::key() const {
  return at(index_ - 1).string();
}

std::vector<JsonValue> JsonValue::items() const {
  expect(Kind::array, "a list");
  return children();
}

std::pair<JsonValue, JsonValue> JsonValue::pair() const {
  if (kind() != Kind::array || node().size != 2) refuse("must be a list of two");
  const JsonValue first = at(index_ + 1);
  return {first, at(first.node().end)};
}

void JsonValue::refuse(std::string_view problem) const {
  io::fail_in(document_->path, "{} {}", place(), problem);
}

void JsonValue::refuse_unsupported() const {
  refuse(fmt::format("is {}, which is not supported", io::quote(string())));
}

void JsonValue::allow_only(std::initializer_list<std::string_view> known) const {
  for (const JsonValue& member : members()) {
    if (member.key() != "type" && std::ranges::find(known, member.key()) == known.end()) {
      member.refuse("is not supported");
    }
  }
}

JsonValue JsonValue::at(uint32_t index) const {
  JsonValue value(*document_);
  value.index_ = index;
  return value;
}

void JsonValue::expect(Kind wanted, std::string_view description) const {
  if (kind() != wanted) refuse(absent_.empty() ? fmt::format("must be {}", description) : "is missing");
}

std::vector<JsonValue> JsonValue::children() const {
  const uint32_t key_nodes = is_object() ? 1 : 0;
  std::vector<JsonValue> values;
  values.reserve(node().size);
  for (uint32_t next = index_ + 1; next < node().end; next = values.back().node().end) {
    values.push_back(at(next + key_nodes));
  }
  return values;
}

std::string JsonValue::place() const {
  std::string path;
  const auto add_key = [&](std::string_view name) {
    const bool plain = !name.empty() && name.size() < 64 &&
                       name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == name.npos;
    path += plain ? fmt::format("{}{}", path.empty() ? "" : ".", name) : fmt::format("[{}]", io::quote(name));
  };
  for (JsonValue parent = at(0); parent.index_ != index_;) {
    const std::vector<JsonValue> values = parent.children();
    const auto child =
        std::ranges::find_if(values, [&](JsonValue value) { return value.node().end > index_; });
    if (parent.is_object()) {
      add_key(child->key());
    } else {
      path += fmt::format("[{}]", child - values.begin());
    }
    parent = *child;
  }
  if (!absent_.empty()) add_key(absent_);
  return path.empty() ? "the top level" : path;
}

}  // namespace grille::text
