#include "grille/train/recipe.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/nearest.h"
#include "grille/io/data_file.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "io/message.h"
#include "io/strings.h"
#include "train/recipe_keys.h"
#include "train/settings.h"

namespace grille::train {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// Each of these returns what the value should have been, if it is not that.
const char* assign(const json& value, Count& field) {
  const bool is_whole =
      value.is_number_float() && std::abs(value.get<double>()) < 1e15 && value == value.get<int64_t>();
  if (!value.is_number_integer() && !is_whole) return "a whole number";
  field = value.get<int64_t>();
  return nullptr;
}

const char* assign(const json& value, Number& field) {
  if (!value.is_number()) return "a number";
  field = value.get<double>();
  return nullptr;
}

const char* assign(const json& value, Switch& field) {
  if (!value.is_boolean()) return "true or false";
  field = value.get<bool>();
  return nullptr;
}

const char* assign(const json& value, Text& field) {
  if (!value.is_string() && !value.is_number_integer()) return "a string";
  field = value.is_string() ? value.get<std::string>() : value.dump();
  return nullptr;
}

template <class Item>
const char* assign(const json& value, std::vector<Item>& field) {
  const char* expected =
      std::is_same_v<Item, double> ? "a number or a list of them" : "a string or a list of them";
  for (const json& item : value.is_array() ? value : json::array({value})) {
    std::optional<Item> one;
    if (assign(item, one) != nullptr) return expected;
    field.push_back(*one);
  }
  return field.empty() ? expected : nullptr;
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
  std::error_code ignored;
  const auto located = [&](const char* key, const std::string& given) { return settings.locate(key, given); };
  if (Text& cache = recipe.data.cache) cache = located("data.cache", *cache);
  // These may also be names on the hub.
  for (const auto& [key, field] :
       {std::pair{"model.from", &recipe.model.from}, {"data.tokenizer", &recipe.data.tokenizer}}) {
    if (!*field || (field == &recipe.data.tokenizer && io::is_one_of(**field, "bytes words sentencepiece")))
      continue;
    const std::string path = located(key, **field);
    if (fs::exists(path, ignored) || (!settings.overridden.contains(key) && fs::exists(**field, ignored)))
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

std::vector<Key> keys_of(Recipe& recipe) {
  return {
      {"seed", &recipe.seed},
      {"objective", &recipe.objective},
      {"mask", &recipe.mask},
      {"allow_leak", &recipe.allow_leak},
      {"unscored", &recipe.unscored},
      {"model.from", &recipe.model.from},
      {"model.family", &recipe.model.family},
      {"model.width", &recipe.model.width, 1},
      {"model.layers", &recipe.model.layers, 1},
      {"model.heads", &recipe.model.heads, 1},
      {"model.kv_heads", &recipe.model.kv_heads, 1},
      {"model.head_dim", &recipe.model.head_dim, 1},
      {"model.ffn", &recipe.model.ffn},
      {"model.max_length", &recipe.model.max_length, 1},
      {"model.vocab_size", &recipe.model.vocab_size, 1},
      {"model.norm", &recipe.model.norm},
      {"model.norm_place", &recipe.model.norm_place},
      {"model.gated", &recipe.model.gated},
      {"model.activation", &recipe.model.activation},
      {"model.bias", &recipe.model.bias},
      {"model.tied", &recipe.model.tied},
      {"model.residual", &recipe.model.residual},
      {"model.attention_output", &recipe.model.attention_output},
      {"model.positions", &recipe.model.positions},
      {"model.rope_theta", &recipe.model.rope_theta, 1},
      {"model.stablemask", &recipe.model.stablemask},
      {"model.gamma", &recipe.model.gamma},
      {"model.horizon", &recipe.model.horizon, 1},
      {"model.sinks", &recipe.model.sinks},
      {"model.urpe", &recipe.model.urpe},
      {"model.prefix_tokens", &recipe.model.prefix_tokens},
      {"model.prefix_learnable", &recipe.model.prefix_learnable},
      {"model.pooling", &recipe.model.pooling},
      {"model.dropout", &recipe.model.dropout},
      {"model.attention_dropout", &recipe.model.attention_dropout},
      {"model.init_std", &recipe.model.init_std, 1e-9},
      {"targets.share", &recipe.targets.share, 1e-3},
      {"targets.spans", &recipe.targets.spans},
      {"permutation.orders", &recipe.permutation.orders, 1},
      {"permutation.context", &recipe.permutation.context},
      {"permutation.query_reads", &recipe.permutation.query_reads},
      {"permutation.memory", &recipe.permutation.memory},
      {"lora.rank", &recipe.lora.rank, 1},
      {"lora.alpha", &recipe.lora.alpha, 1e-9},
      {"lora.targets", &recipe.lora.targets},
      {"data.train", &recipe.data.train},
      {"data.valid", &recipe.data.valid},
      {"data.synthetic", &recipe.data.synthetic},
      {"data.tokenizer", &recipe.data.tokenizer},
      {"data.vocab_size", &recipe.data.vocab_size, 1},
      {"data.lowercase", &recipe.data.lowercase},
      {"data.length", &recipe.data.length, 1},
      {"data.format", &recipe.data.format},
      {"data.separator", &recipe.data.separator},
      {"data.text_column", &recipe.data.text_column},
      {"data.label_column", &recipe.data.label_column},
      {"data.encoding", &recipe.data.encoding},
      {"data.labels", &recipe.data.labels},
      {"data.label_values", &recipe.data.label_values},
      {"data.special_tokens", &recipe.data.special_tokens},
      {"data.eos", &recipe.data.eos},
      {"data.pack", &recipe.data.pack},
      {"data.shuffle", &recipe.data.shuffle},
      {"data.padding", &recipe.data.padding},
      {"data.cache", &recipe.data.cache},
      {"train.steps", &recipe.train.steps, 1},
      {"train.epochs", &recipe.train.epochs, 1},
      {"train.batch", &recipe.train.batch, 1},
      {"train.accumulate", &recipe.train.accumulate, 1},
      {"train.lr", &recipe.train.lr},
      {"train.final_lr", &recipe.train.final_lr},
      {"train.warmup", &recipe.train.warmup},
      {"train.schedule", &recipe.train.schedule},
      {"train.betas", &recipe.train.betas},
      {"train.epsilon", &recipe.train.epsilon, 1e-14},
      {"train.weight_decay", &recipe.train.weight_decay},
      {"train.clip", &recipe.train.clip},
      {"train.eval_every", &recipe.train.eval_every, 1},
      {"train.eval_batches", &recipe.train.eval_batches, 1},
      {"train.save_every", &recipe.train.save_every, 1},
      {"train.keep", &recipe.train.keep},
  };
}

json given_keys(Recipe recipe) {
  json given = json::object();
  for (const Key& key : keys_of(recipe)) {
    std::visit(
        [&](auto* field) {
          if constexpr (requires { field->empty(); }) {
            if (!field->empty()) given[std::string(key.name)] = *field;
          } else if (*field) {
            given[std::string(key.name)] = **field;
          }
        },
        key.field);
  }
  return given;
}

Recipe recipe_from_keys(const json& given) {
  Recipe recipe;
  for (const Key& key : keys_of(recipe)) {
    if (const auto value = given.find(key.name); value != given.end())
      std::visit([&](auto* field) { assign(*value, *field); }, key.field);
  }
  return recipe;
}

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
    const fs::path origin = settings.overridden.contains(entry.key()) ? "--set" : path;
    const auto key = std::ranges::find(keys, entry.key(), &Key::name);
    if (key == keys.end())
      io::fail_in(origin, "there is no key {}. {}", io::quote(entry.key()),
                  nearest_key(entry.key(), keys, other_keys));
    const json value =
        io::is_one_of(key->name, "data.train data.valid") ? settings.locate_data(entry.key(), *entry)
        : io::is_one_of(key->name, "data.labels data.label_values") ? with_labels_spelled(*entry)
                                                                    : *entry;
    if (const char* expected = std::visit([&](auto* field) { return assign(value, *field); }, key->field))
      io::fail_in(origin, "{} must be {}, not {}.", key->name, expected,
                  entry->dump(-1, ' ', false, json::error_handler_t::replace));
  }
  resolve_paths(recipe, settings);
  return recipe;
}

}  // namespace grille::train
