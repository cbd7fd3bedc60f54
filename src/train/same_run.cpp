#include "train/same_run.h"

#include <algorithm>

#include "infer/layer_masks.h"
#include "io/digest.h"
#include "io/message.h"
#include "io/strings.h"
#include "train/adamw.h"
#include "train/recipe_keys.h"
#include "train/run_folder.h"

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
  return architecture;
}

/// What each key comes to, given or not. Keys that act together share one result.
json meaning_of(const Recipe& recipe, const Setup& setup, const Architecture& wanted) {
  const ModelConfig& config = setup.model->network().config;
  const int64_t steps = setup.steps(recipe);
  json keys = {{"seed", 0},
               {"objective", "next_token"},
               {"model.dropout", 0},
               {"model.attention_dropout", 0},
               {"model.init_std", 0.02},
               {"model.prefix_learnable", true},
               {"lora.alpha", 2 * recipe.lora.rank.value_or(0)},
               {"targets.share", recipe.objective == "masked" ? 0.15 : 1.0 / 6},
               {"targets.spans", false},
               {"permutation.orders", 1},
               {"permutation.memory", 0},
               {"data.length", setup.length},
               {"data.pack", !has_labels(recipe) && !recipe.data.synthetic},
               {"data.shuffle", true},
               {"data.padding", "removed"},
               {"train.batch", 8},
               {"train.accumulate", 1},
               {"train.lr", peak_rate(recipe)},
               {"train.final_lr", 0},
               {"train.warmup", warmup_steps(recipe, steps)},
               {"train.schedule", "cosine"},
               {"train.betas", {0.9, 0.999}},
               {"train.epsilon", 1e-8},
               {"train.weight_decay", 0.01},
               {"train.clip", 1},
               {"train.eval_every", steps_between_validations(recipe).value_or(0)},
               {"train.keep", setup.valid ? "best" : "last"}};
  keys.update(given_keys(recipe));
  keys["allow_leak"] = nullptr;
  if (keys["objective"] == "next_token")
    keys["unscored"] = check_next_token(config.masks, config.heads, setup.length, recipe.unscored).unscored;
  keys["mask"] = json::array();
  for (const Mask& mask : config.masks) keys["mask"].push_back(mask.to_full_text());
  json learning;
  for (const Weight& weight : setup.model->learning()) learning.push_back(weight->name);
  const auto share = [&](std::string_view names, const json& result) {
    for (const std::string_view name : io::split(names, ' ')) keys[std::string(name)] = result;
  };
  share(
      "model.family model.width model.layers model.heads model.kv_heads model.head_dim model.ffn "
      "model.max_length "
      "model.vocab_size model.norm model.norm_place model.gated model.activation model.bias model.tied "
      "model.residual "
      "model.attention_output model.positions model.rope_theta model.stablemask model.gamma model.horizon "
      "model.sinks "
      "model.urpe model.prefix_tokens model.pooling permutation.context permutation.query_reads",
      structure_of(setup) == wanted);
  share("lora.targets", learning);
  share(
      "data.vocab_size data.lowercase data.format data.separator data.text_column data.label_column "
      "data.encoding "
      "data.labels data.label_values data.eos data.special_tokens",
      {contents_of(setup.train), contents_of(setup.valid), setup.tokenizer->reads_special_tokens(),
       config.label_values});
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
std::optional<json> first_meaning(const json& stored, const Recipe& recipe, const Architecture& wanted) try {
  json keys = stored.value("recipe", json::object());
  const json given = given_keys(recipe);
  for (const std::string_view name : io::split(free_keys, ' ')) {
    keys.erase(std::string(name));
    if (given.contains(name)) keys[std::string(name)] = given[std::string(name)];
  }
  const Recipe first = recipe_from_keys(keys);
  check_recipe(first);
  const json identity = stored.value("identity", json());
  const bool had_plain_numbers =
      has_labels(first) && Setup(first, {}, Setup::Numerals::plain).identity(first) == identity;
  const Setup setup(first, {});
  return had_plain_numbers || setup.identity(first) == identity
             ? std::optional(meaning_of(first, setup, wanted))
             : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

void check_same_run(const std::filesystem::path& folder, const Recipe& recipe, const Setup& setup,
                    bool rate_may_change) {
  const json stored = RunFolder::description_in(folder);
  const json then = stored.value("identity", json::object());
  const json now = setup.identity(recipe);
  std::vector<std::string> changed = changed_keys(then, now);
  if (changed.empty()) return;
  const auto is_fingerprint = [](const std::string& key) { return key.starts_with("the "); };
  const Architecture wanted = structure_of(setup);
  if (const std::optional<json> first = first_meaning(stored, recipe, wanted)) {
    const json meaning = meaning_of(recipe, setup, wanted);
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
