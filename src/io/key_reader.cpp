#include "offered/io/key_reader.h"

#include <algorithm>
#include <set>

#include "grille/io/file.h"
#include "io/ordered_json.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/nearest.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

const auto& members_of(const OrderedJson& object) {
  return object.get_ref<const OrderedJson::object_t&>();
}

std::string step_to(std::string_view key) {
  const bool is_plain = !key.empty() && key.size() < 64 && key[0] >= 'a' &&
                        key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == key.npos;
  return is_plain ? fmt::format(".{}", key) : fmt::format("[{}]", quote(key));
}

/// As in ".model.merges[7]"; nothing if `node` does not lie in `tree`.
std::optional<std::string> path_to(const OrderedJson& node, const OrderedJson& tree) {
  if (&node == &tree) return "";
  int64_t index = 0;
  for (auto child = tree.begin(); tree.is_structured() && child != tree.end(); ++child, ++index) {
    if (const std::optional<std::string> rest = path_to(node, *child))
      return (tree.is_object() ? step_to(child.key()) : fmt::format("[{}]", index)) + *rest;
  }
  return std::nullopt;
}

std::string excerpt(const OrderedJson& value) {
  const std::string text = value.dump(-1, ' ', true, OrderedJson::error_handler_t::replace);
  return text.size() > 80 ? text.substr(0, 77) + "..." : text;
}

}  // namespace

struct KeyReader::Document {  // NOLINT(bugprone-exception-escape): the JSON library's destructor allocates
  Message source;
  OrderedJson root;
  std::set<std::pair<const OrderedJson*, std::string>> asked;  // an object, and one of its keys
};

KeyReader::KeyReader(std::shared_ptr<Document> document)
    : document_(std::move(document)), node_(&document_->root) {}

KeyReader::KeyReader(const nlohmann::json& value, const Message& source)
    : KeyReader(std::make_shared<Document>(Document{source, OrderedJson(value)})) {}

KeyReader::KeyReader(const std::filesystem::path& file)
    : KeyReader(parse(read_file(file, max_json_bytes), file)) {}

KeyReader KeyReader::parse(std::string_view text, const std::filesystem::path& file) {
  refuse_failed_download(file, text);
  return KeyReader(std::make_shared<Document>(Document{{{file.string()}}, parse_ordered_json(text, file)}));
}

KeyReader KeyReader::at(const OrderedJson& node, std::string_view key) const {
  KeyReader child(document_);
  child.node_ = &node;
  child.key_ = key;
  return child;
}

KeyReader KeyReader::operator[](std::string_view key) const {
  expect(is_object(), "an object");
  const auto& all = members_of(*node_);
  const auto last =
      std::find_if(all.rbegin(), all.rend(), [&](const auto& member) { return member.first == key; });
  KeyReader member =
      at(last == all.rend() ? *node_ : last->second, document_->asked.emplace(node_, key).first->second);
  member.is_absent_ = last == all.rend();
  return member;
}

std::vector<KeyReader> KeyReader::members() const {
  expect(is_object(), "an object");
  return map_to_vector(members_of(*node_),
                       [&](const auto& member) { return at(member.second, member.first); });
}

std::vector<KeyReader> KeyReader::items() const {
  expect(!is_null() && node_->is_array(), "a list");
  return map_to_vector(*node_, [&](const OrderedJson& item) { return at(item); });
}

std::vector<KeyReader> KeyReader::one_or_many() const {
  return is_null() ? std::vector<KeyReader>() : node_->is_array() ? items() : std::vector{*this};
}

std::pair<KeyReader, KeyReader> KeyReader::pair() const {
  expect(!is_null() && node_->is_array() && node_->size() == 2, "a list of two");
  return {at(node_->front()), at(node_->back())};
}

bool KeyReader::is_null() const {
  return is_absent_ || node_->is_null();
}

bool KeyReader::is_given() const {
  return !is_null() && !(is_object() && node_->empty());
}

bool KeyReader::is_text() const {
  return node_->is_string();
}

bool KeyReader::is_object() const {
  return !is_absent_ && node_->is_object();
}

std::string_view KeyReader::text(std::optional<std::string_view> fallback) const {
  if (fallback && is_null()) return *fallback;
  expect(is_text(), "a string");
  return node_->get_ref<const std::string&>();
}

bool KeyReader::flag(std::optional<bool> fallback) const {
  if (fallback && is_null()) return *fallback;
  expect(node_->is_boolean(), "true or false");
  return node_->get<bool>();
}

double KeyReader::real() const {
  expect(node_->is_number(), "a number");
  return node_->get<double>();
}

double KeyReader::positive(std::optional<double> fallback) const {
  if (fallback && is_null()) return *fallback;
  expect(node_->is_number() && real() > 0 && real() < 1e30, "a number above 0");
  return real();
}

int64_t KeyReader::integer(int64_t least, int64_t most) const {
  expect(node_->is_number_integer(), "a whole number");
  const int64_t value = node_->is_number_unsigned() ? std::min<uint64_t>(node_->get<uint64_t>(), INT64_MAX)
                                                    : node_->get<int64_t>();
  if (value < least || value > most) expect(false, fmt::format("a whole number from {} to {}", least, most));
  return value;
}

size_t KeyReader::choice(std::string_view names) const {
  const std::vector<std::string_view> known = split(names, ' ');
  const auto found = std::ranges::find(known, text());
  if (found == known.end()) refuse(fmt::format("cannot be {}. {}", quote(text()), suggest(text(), known)));
  return found - known.begin();
}

nlohmann::json KeyReader::json() const {
  return is_absent_ ? nlohmann::json() : nlohmann::json(*node_);
}

std::string KeyReader::source() const {
  return document_->source.spelled();
}

void KeyReader::pass_over(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) document_->asked.emplace(node_, key);
}

std::vector<KeyReader> KeyReader::unread() const {
  std::vector<KeyReader> all = members();
  std::erase_if(all, [&](const KeyReader& member) {
    return document_->asked.contains({node_, std::string(member.key_)});
  });
  return all;
}

void KeyReader::allow_only(std::initializer_list<std::string_view> known) const {
  pass_over(known);
  const std::vector<KeyReader> others = unread();
  if (others.empty()) return;
  std::vector<std::string_view> keys;
  for (const auto& [object, key] : document_->asked) {
    if (object == node_) keys.push_back(key);
  }
  others[0].refuse(fmt::format("is not supported. {}", suggest(others[0].key_, keys)));
}

void KeyReader::expect(bool fits, std::string_view expected) const {
  if (!fits) refuse(is_absent_ ? "is missing" : fmt::format("must be {}, not {}", expected, excerpt(*node_)));
}

void KeyReader::refuse(std::string_view problem) const {
  const std::string path = *path_to(*node_, document_->root) + (is_absent_ ? step_to(key_) : "");
  throw Error(printable(compose("{}: {} {}{}", document_->source,
                                path.empty() ? "the top level" : path.substr(path[0] == '.' ? 1 : 0), problem,
                                problem.ends_with('.') || problem.ends_with('?') ? "" : ".")));
}

void KeyReader::refuse_value(std::string_view detail) const {
  refuse(trim(fmt::format("= {} is not implemented. {}", is_absent_ ? "null" : excerpt(*node_), detail)));
}

}  // namespace grille::io
