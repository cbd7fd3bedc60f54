#include "grille/train/recipe.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/io/data_file.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "offered/core/nearest.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "offered/train/settings.h"
#include "train/recipe/keys.h"

namespace grille::train {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// TOML has 1e3 for a count, and 2024 for a text such as a column's name.
json as_type_of(const Key& key, json value) {
  const bool is_text = std::holds_alternative<Text*>(key.field) ||
                       std::holds_alternative<std::vector<std::string>*>(key.field);
  for (json& item : value) {  // a lone value iterates as a list of itself
    if (is_text && item.is_number_integer()) item = item.dump();
    if (std::holds_alternative<Count*>(key.field) && item.is_number_float() &&
        std::abs(item.get<double>()) < 1e15 && item == item.get<int64_t>())
      item = item.get<int64_t>();
  }
  return value;
}

std::string nearest_key(const std::string& name, std::span<const Key> keys,
                        std::span<const std::string_view> other_keys) {
  const auto last_part = [](std::string_view dotted) { return dotted.substr(dotted.rfind('.') + 1); };
  const auto table = [](std::string_view dotted) { return dotted.substr(0, dotted.rfind('.') + 1); };
  std::vector<std::string_view> all(other_keys.begin(), other_keys.end());
  for (const Key& key : keys) all.push_back(key.name);
  std::vector<std::string_view> neighbours;
  for (const std::string_view key : all) {
    if (last_part(key) == last_part(name)) return fmt::format("Did you mean '{}'?", key);
    if (table(key) == table(name)) neighbours.push_back(key);
  }
  return suggest(name, neighbours.empty() ? all : neighbours);
}

void resolve_paths(Recipe& recipe, const Settings& settings) {
  const auto located = [&](const char* key, const std::string& given) { return settings.locate(key, given); };
  if (Text& cache = recipe.data.cache) cache = located("data.cache", *cache);
  // These may also be names on the hub.
  for (const auto& [key, field] :
       {std::pair{"model.from", &recipe.model.from}, {"data.tokenizer", &recipe.data.tokenizer}}) {
    if (!*field || (field == &recipe.data.tokenizer && io::is_one_of(**field, "bytes words sentencepiece")))
      continue;
    const std::string path = located(key, **field);
    if (exists(io::quiet_status(path)) ||
        (!settings.overridden.contains(key) && exists(io::quiet_status(**field))))
      *field = path;
  }
  for (const auto& [key, field] :
       {std::pair{"data.labels", &recipe.data.labels}, {"data.label_values", &recipe.data.label_values}}) {
    if (field->size() != 1) continue;
    const std::string given = field->front();
    *field = io::read_label_names(given.find(',') == std::string::npos ? located(key, given) : given, key);
  }
  for (std::string& mask : recipe.mask)
    mask = parse_mask(mask, [&](const std::string& file) {
             return io::read_npy_mask(located("mask", file));
           }).to_full_text();
}

}  // namespace

Recipe read_recipe(const fs::path& path, std::span<const std::string> overrides) {
  const Settings settings(path, overrides);
  if (std::ranges::any_of(settings.tables, [](const std::string& name) { return name.starts_with("arms"); }))
    io::fail_in(path, "it has arms, so it is a study. Run it with grille compare.");
  return recipe_of(settings);
}

Recipe recipe_of(const Settings& settings, std::span<const std::string_view> other_keys) {
  const json& values = settings.values;
  const fs::path& path = settings.path;
  Recipe recipe{.source = path};
  const std::vector<Key> keys = keys_of(recipe);
  for (auto entry = values.begin(); entry != values.end(); ++entry) {
    const Message origin = settings.origin_of(entry.key());
    const auto key = std::ranges::find(keys, entry.key(), &Key::name);
    if (key == keys.end())
      fail("{}: there is no key {}. {}", origin, io::quote(entry.key()),
           nearest_key(entry.key(), keys, other_keys));
    const json value =
        io::is_one_of(key->name, "data.train data.valid") ? settings.locate_data(entry.key(), *entry)
        : io::is_one_of(key->name, "data.labels data.label_values") ? with_labels_spelled(*entry)
                                                                    : *entry;
    key->read(io::KeyReader({{entry.key(), as_type_of(*key, value)}}, origin)[key->name]);
  }
  resolve_paths(recipe, settings);
  return recipe;
}

}  // namespace grille::train
