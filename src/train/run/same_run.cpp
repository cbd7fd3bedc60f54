#include "offered/infer/layer_masks.h"
#include "offered/io/digest.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "train/adamw.h"
#include "train/objectives/answers.h"
#include "train/recipe/keys.h"
#include "train/run/run_folder.h"
#include "train/setup.h"

namespace grille::train {
namespace {

using nlohmann::json;

json contents_of(const std::optional<Corpus>& corpus) {
  const auto digest = [](auto numbers) {
    return io::sha256({reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()});
  };
  return corpus ? json{digest(corpus->tokens), digest(corpus->starts), digest(corpus->labels),
                       corpus->label_names}
                : json();
}

/// Without the masks, which have a key of their own.
Architecture structure_of(const Setup& setup) {
  Architecture architecture = setup.model->architecture();
  architecture.config.masks.clear();
  for (LayerSpec& layer : architecture.layers) layer.attention.mask = masks::causal();
  return architecture;
}

/// What each key comes to, given or not. Keys that act together share one result.
json meaning_of(const Setup& setup, const Architecture& wanted) {
  Recipe recipe = setup.recipe;
  const ModelConfig& config = setup.model->config();
  json keys = given_keys(recipe);
  keys["data.length"] = setup.length;
  keys["train.warmup"] = warmup_steps(setup.recipe, setup.steps());
  keys["allow_leak"] = nullptr;
  keys["data.loss"] = recipe.data.loss == "all" && has_answers(*setup.train);
  if (keys["objective"] == "next_token" && std::ranges::none_of(config.masks, &Mask::follows_prompt))
    keys["unscored"] = check_next_token(config.masks, config.heads, setup.length, recipe.unscored).unscored;
  keys["mask"] = json::array();
  for (const Mask& mask : config.masks) keys["mask"].push_back(mask.to_full_text());
  keys["lora.targets"] = json::array();
  for (const Weight& weight : setup.model->learning()) keys["lora.targets"].push_back(weight->name);
  const bool is_same_model = structure_of(setup) == wanted;
  const json corpus = {contents_of(setup.train), contents_of(setup.valid),
                       setup.tokenizer->reads_special_tokens(), config.label_values};
  for (const Key& key : keys_of(recipe)) {
    if (key.affects == Affects::structure || key.affects == Affects::new_model)
      keys[std::string(key.name)] = is_same_model;
    if (key.affects == Affects::corpus) keys[std::string(key.name)] = corpus;
  }
  return keys;
}

/// The keys of either that the other does not have alike.
std::vector<std::string> changed_keys(const json& then, const json& now) {
  json all = then;
  all.update(now);
  std::vector<std::string> keys;
  for (auto entry = all.begin(); entry != all.end(); ++entry) {
    if (then.value(entry.key(), json()) != now.value(entry.key(), json())) keys.push_back(entry.key());
  }
  return keys;
}

/// What the run's first recipe means, if the present files give it the identity that was stored.
std::optional<json> first_meaning(const json& stored, Recipe recipe, Setup::Past past,
                                  const Architecture& wanted) try {
  json keys = stored.value("recipe", json::object());
  const json given = given_keys(recipe);
  for (const Key& key : keys_of(recipe)) {
    if (key.affects == Affects::nothing)
      keys[std::string(key.name)] = given.value(std::string(key.name), json());
  }
  const Recipe first = recipe_from_keys(keys);
  check_recipe(first);
  const json identity = stored.value("identity", json());
  const bool had_plain_numbers =
      has_labels(first) && Setup(first, {}, {true, past.has_linear_head}).identity() == identity;
  const Setup setup(first, {}, past);
  return had_plain_numbers || setup.identity() == identity ? std::optional(meaning_of(setup, wanted))
                                                           : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

bool began_with_linear_head(const std::filesystem::path& folder) {
  return exists(io::quiet_status(folder / run_file)) &&
         !RunFolder::description_in(folder).value("identity", json::object()).contains("the head");
}

void check_same_run(const std::filesystem::path& folder, const Setup& setup, bool rate_may_change) {
  const json stored = RunFolder::description_in(folder);
  const json then = stored.value("identity", json::object());
  const json now = setup.identity();
  std::vector<std::string> changed = changed_keys(then, now);
  if (changed.empty()) return;
  const auto is_fingerprint = [](const std::string& key) { return key.starts_with("the "); };
  const Architecture wanted = structure_of(setup);
  if (const std::optional<json> first = first_meaning(stored, setup.recipe.given, setup.past, wanted)) {
    const json meaning = meaning_of(setup, wanted);
    std::erase_if(changed, [&](const std::string& key) {
      return is_fingerprint(key) || first->value(key, json()) == meaning.value(key, json()) ||
             (rate_may_change && io::is_one_of(key, "train.lr train.final_lr train.warmup train.clip"));
    });
  }
  if (changed.empty()) return;
  // A key of the recipe says more than the fingerprint that it changes. Of keys that act together, any may be
  // the cause.
  std::string causes;
  for (const std::string& key : changed) {
    const auto show = [&](const json& keys) {
      return keys.contains(key) ? fmt::format("{:.80}", keys[key].dump()) : "not given";
    };
    if (!is_fingerprint(key))
      causes +=
          fmt::format("{}{} was {} and is now {}", causes.empty() ? "" : "; ", key, show(then), show(now));
  }
  throw CannotResume(io::about(folder, "cannot resume: {}.",
                               causes.empty() ? changed[0] + " is not what the run began with" : causes));
}

}  // namespace grille::train
