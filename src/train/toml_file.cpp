#include "train/toml_file.h"

#include <toml++/toml.h>

#include <nlohmann/json.hpp>

#include "io/data/encoding.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::train {
namespace {

nlohmann::json value_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return whole->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (!node.is_array()) return nlohmann::json::object();  // a date, or a table in a list: no key takes those
  nlohmann::json list = nlohmann::json::array();
  for (const toml::node& item : *node.as_array()) list.push_back(value_of(item));
  return list;
}

void flatten(const toml::table& table, const std::string& prefix, nlohmann::json& keys) {
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (node.is_table())
      flatten(*node.as_table(), name + ".", keys);
    else
      keys[name] = value_of(node);
  }
}

}  // namespace

nlohmann::json read_toml(const std::filesystem::path& path) {
  nlohmann::json keys = nlohmann::json::object();
  try {
    flatten(toml::parse(io::read_text(path, {}, {})), {}, keys);
  } catch (const toml::parse_error& error) {
    io::fail_in(path, "line {}: {}", error.source().begin.line, error.description());
  }
  return keys;
}

std::pair<std::string, nlohmann::json> parse_override(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) fail("--set {}: write key=value, as in train.steps=50.", io::quote(text));
  const std::string key(io::trim(text.substr(0, equals)));
  const std::string value = text.substr(equals + 1);
  try {
    const toml::table table = toml::parse("value = " + value);
    const nlohmann::json parsed = value_of(*table.get("value"));
    return {key, table.size() == 1 && !parsed.is_object() ? parsed : nlohmann::json(value)};
  } catch (const toml::parse_error&) {
    return {key, value};
  }
}

}  // namespace grille::train
