#include "offered/train/settings.h"

#include <toml++/toml.h>

#include <algorithm>

#include "grille/io/shards.h"
#include "offered/io/data_input.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::train {
namespace {

constexpr size_t most_bytes = 16 << 20;
constexpr int64_t most_levels = 16;

// toml++ recurses into dotted keys without a limit.
void check_dots(std::string_view text, const Message& origin) {
  constexpr int64_t most = 5000;
  if (std::ranges::count(text, '.') > most) fail("{}: it has more dots than the limit of {}", origin, most);
}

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

using PlacedTables = std::vector<std::pair<toml::source_position, std::string>>;

void flatten(const toml::table& table, const std::string& prefix, nlohmann::json& keys, PlacedTables& tables,
             const Message& origin) {
  if (std::ranges::count(prefix, '.') > most_levels)
    fail("{}: its tables are nested past the limit of {} levels", origin, most_levels);
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (node.is_table()) {
      tables.emplace_back(node.source().begin, name);
      flatten(*node.as_table(), name + ".", keys, tables, origin);
    } else {
      keys[name] = value_of(node);
    }
  }
}

// A value that is not TOML is a string, so that it needs no quotes.
nlohmann::json parse_override(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos)
    fail("{} {}: write key=value, as in train.steps=50.", option("overrides"), io::quote(text));
  const std::string key(io::trim(text.substr(0, equals)));
  const std::string value = text.substr(equals + 1);
  check_dots(text, {{option("overrides")}});
  try {
    const toml::table table = toml::parse("value = " + value);
    nlohmann::json keys = nlohmann::json::object();
    if (PlacedTables tables; table.size() == 1 && table["value"].is_table())
      flatten(*table["value"].as_table(), key + ".", keys, tables, {{option("overrides")}});
    if (!keys.empty()) return keys;
    const nlohmann::json parsed = value_of(*table.get("value"));
    return {{key, table.size() == 1 && !parsed.is_object() ? parsed : nlohmann::json(value)}};
  } catch (const toml::parse_error&) {
    return {{key, value}};
  }
}

}  // namespace

Settings::Settings(const std::filesystem::path& file, std::span<const std::string> overrides)
    : path(file), folder(file.parent_path()) {
  PlacedTables placed;
  try {
    if (is_regular_file(io::quiet_status(path)) && file_size(path) > most_bytes)
      io::fail_in(path, "it is larger than the limit of {} bytes", most_bytes);
    text = io::read_text(path);
    check_dots(text, origin_of(""));
    flatten(toml::parse(text), {}, values, placed, origin_of(""));
  } catch (const toml::parse_error& error) {
    io::fail_in(path, "line {}: {}", error.source().begin.line, error.description());
  }
  std::stable_sort(placed.begin(), placed.end());
  for (const auto& [place, name] : placed) tables.push_back(name);
  nlohmann::json changes = nlohmann::json::object();
  for (const std::string& assignment : overrides) changes.update(parse_override(assignment));
  for (auto change = changes.begin(); change != changes.end(); ++change) overridden.insert(change.key());
  apply(changes);
  for (const auto& entry : values.items()) {
    if (entry.value() == nlohmann::json::array())
      fail("{}: {} must not be an empty list.", origin_of(entry.key()), io::printable(entry.key()));
  }
}

Message Settings::origin_of(const std::string& key) const {
  return overridden.contains(key) ? Message{{option("overrides")}} : Message{{io::printable(path.string())}};
}

void Settings::apply(const nlohmann::json& changes) {
  for (auto change = changes.begin(); change != changes.end(); ++change) {
    for (const std::string_view one : {"train.steps", "train.epochs"}) {
      if (!change.key().ends_with(one)) continue;
      const std::string start = change.key().substr(0, change.key().size() - one.size());
      values.erase(start + "train.steps");
      values.erase(start + "train.epochs");
    }
  }
  values.update(changes);
}

std::string Settings::locate(const std::string& key, const std::string& given) const {
  const bool is_here = given == "-" || (overridden.contains(key) &&
                                        (io::names_data(given) || !io::names_data(folder / given)));
  return is_here ? given : (folder / given).string();
}

nlohmann::json Settings::locate_data(const std::string& key, const nlohmann::json& given) const {
  const nlohmann::json list =
      given.is_array()
          ? given
          : nlohmann::json::array({given.is_number_integer() ? nlohmann::json(given.dump()) : given});
  if (list.empty() || !std::ranges::all_of(list, &nlohmann::json::is_string)) return given;
  std::vector<std::string> names;
  for (const std::string name : list) names.push_back(locate(key, name));
  return io::shard_list(names);
}

nlohmann::json with_labels_spelled(nlohmann::json labels) {
  if (!labels.is_array()) return labels;
  for (nlohmann::json& label : labels)
    label = label.is_number() || label.is_boolean() ? nlohmann::json(label.dump()) : label;
  return labels;
}

}  // namespace grille::train
