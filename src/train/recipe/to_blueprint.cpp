#include "train/recipe/to_blueprint.h"

#include "grille/mask/parse.h"
#include "offered/io/key_reader.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::train {

using nlohmann::json;

Blueprint blueprint_for(const FullRecipe& recipe, const Tokenizer& tokenizer, int64_t length) {
  const bool adds_mask_token = recipe.objective == "masked" && !tokenizer.special().mask;
  json keys = {{"vocab_size", tokenizer.vocab_size() + (adds_mask_token ? 1 : 0)},
               {"max_length", length},
               {"dropout", *recipe.model.dropout},
               {"attention_dropout", *recipe.model.attention_dropout}};
  const json values = given_keys(recipe);
  Recipe any;
  for (const Key& key : keys_of(any)) {
    if (key.affects == Affects::new_model && values.contains(key.name))
      keys[std::string(key.name.substr(key.name.find('.') + 1))] = values[std::string(key.name)];
  }
  keys.erase("family");
  return new_blueprint(*recipe.model.family, std::move(keys), recipe.source);
}

void change_objective(const FullRecipe& recipe, const Tokenizer& tokenizer, Blueprint& blueprint) {
  if (has_labels(recipe)) return;
  const ModelConfig before = architecture_of(blueprint).config;
  if (recipe.model.from && !recipe.given.objective && before.predicts != Predicts::next_token)
    io::fail_in(recipe.source, "model.from is a {} model, so the recipe must name its objective.",
                before.predicts == Predicts::masked ? "masked" : "permutation");
  json& changes = blueprint.changes;
  changes["objective"] = *recipe.objective;
  if (fills_blanks(recipe) == (before.predicts == Predicts::next_token))
    changes["masks"] = {fills_blanks(recipe) ? "full" : "causal"};
  if (recipe.permutation.context) changes["context"] = *recipe.permutation.context;
  if (recipe.permutation.query_reads) changes["query_reads"] = *recipe.permutation.query_reads;
  if (recipe.objective != "masked" || tokenizer.special().mask || before.mask_token) return;
  if (before.vocab_size <= tokenizer.vocab_size())
    io::fail_in(recipe.source,
                "the tokenizer has no mask token, and the model no spare row to make one of. The objective "
                "permutation needs none.");
  changes["mask_token"] = tokenizer.vocab_size();
}

void change_attention(const FullRecipe& recipe, int64_t length, json& changes) {
  const ModelRecipe& model = recipe.model;
  for (const std::string& text : recipe.mask) {
    const Mask mask = parse_mask(text);
    if (mask.renumbers() || mask.batch())
      io::fail_in(recipe.source,
                  "the mask applies to each sequence alone, so it can have no documents, padding, paths or "
                  "batch rows. Documents come from the data.");
  }
  if (!recipe.mask.empty()) changes["masks"] = recipe.mask;
  if (model.stablemask == true) changes["horizon"] = changes.value("horizon", length);
  if ((model.horizon || !model.gamma.empty()) && !changes.contains("horizon"))
    io::fail_in(recipe.source, "model.gamma and model.horizon apply only with model.stablemask = true.");
  if (model.horizon) changes["horizon"] = *model.horizon;
  if (!model.gamma.empty()) changes["gamma"] = model.gamma;
  if (model.stablemask == false) {
    changes.erase("horizon");
    changes.erase("gamma");
  }
  if (model.sinks) changes["sinks"] = *model.sinks;
  if (model.prefix_tokens) changes["prefix_tokens"] = *model.prefix_tokens;
  if (recipe.given.model.prefix_learnable && changes.value("prefix_tokens", 0) == 0)
    io::fail_in(recipe.source, "model.prefix_learnable applies only with model.prefix_tokens.");
  if (model.urpe == true && !changes.contains("urpe_reach"))
    changes["urpe_reach"] = std::max<int64_t>(1, length - 1);
  if (model.urpe == false) changes.erase("urpe_reach");
}

std::optional<LabelHead> choose_head(const FullRecipe& recipe, const std::optional<std::string>& pooling,
                                     const Architecture& model, bool is_linear) {
  if (!pooling) return std::nullopt;
  const ModelConfig& config = model.config;
  const auto read = [&](const std::string& name) { return io::KeyReader(json(name), recipe.source); };
  LabelHead head{read(*pooling).choice(poolings, Pooling::last)};
  const bool keeps_head =
      !config.labels.empty() && (config.pooling == Pooling::none) == (head.pooling == Pooling::none);
  if (keeps_head) head.problem = config.problem;
  if (recipe.model.problem)
    head.problem = read(*recipe.model.problem).choice("single_label multi_label regression", head.problem);
  const bool has_family_head = model.classifier && !is_linear && (!keeps_head || config.has_family_head);
  if (head.pooling == Pooling::last && !recipe.model.pooling &&
      (config.pooling != Pooling::none || has_family_head))
    head.pooling = keeps_head                            ? config.pooling
                   : has_family_head                     ? model.classifier->pooling
                   : config.predicts == Predicts::masked ? Pooling::first
                                                         : Pooling::last;
  head.is_familys =
      has_family_head && (head.pooling == Pooling::none || head.pooling == model.classifier->pooling);
  return head;
}

void change_head(Blueprint& blueprint, const std::optional<LabelHead>& head, const io::Labels& labels,
                 const Observer& observer) {
  const ModelConfig before = architecture_of(blueprint).config;
  const bool is_other_kind = head && (head->is_familys != before.has_family_head ||
                                      (head->is_familys && head->pooling != before.pooling));
  if (!before.labels.empty() && (before.labels != labels.names || is_other_kind)) {
    observer.warn(!head ? "the pretrained head of labels is dropped."
                  : is_other_kind
                      ? "the pretrained head reads other tokens, so it starts anew."
                      : "the pretrained head has other labels, or another order of them, so it starts anew.");
    drop_label_weights(blueprint);
  }
  for (const char* key : {"labels", "pooling", "family_head", "problem"}) blueprint.changes.erase(key);
  blueprint.base.erase("label_values");
  if (!head) return;
  blueprint.changes.update({{"labels", labels.names}, {"pooling", name_of(head->pooling)}});
  if (head->is_familys) blueprint.changes["family_head"] = true;
  if (head->problem != Problem::single_label) {
    blueprint.changes["problem"] = io::split(problem_types, ' ')[static_cast<size_t>(head->problem)];
    blueprint.base.erase("problem_type");
  }
  const std::vector<std::string>& values = labels.values.empty() ? labels.trained_values : labels.values;
  if (!values.empty()) blueprint.base["label_values"] = values;
}

void name_special_tokens(Blueprint& blueprint, const SpecialTokens& special) {
  blueprint.stop_tokens.assign(special.eos ? 1 : 0, special.eos.value_or(0));
  if (blueprint.base["model_type"] == "bert")
    blueprint.base["pad_token_id"] = special.pad ? json(*special.pad) : json();
  blueprint.base["bos_token_id"] = special.bos ? json(*special.bos) : json();
}

}  // namespace grille::train
