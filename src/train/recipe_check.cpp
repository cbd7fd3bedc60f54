#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/nearest.h"
#include "io/message.h"
#include "io/strings.h"
#include "train/adamw.h"
#include "train/recipe_keys.h"

namespace grille::train {
namespace {

class RecipeCheck {
 public:
  explicit RecipeCheck(const Recipe& recipe) : recipe_(recipe), given_(given_keys(recipe)) {}

  void run() {
    check_ranges();
    choice("objective", "next_token masked permutation classify tag");
    choice("permutation.context", "tied ordered");
    choice("permutation.query_reads", "previous final");
    choice("model.norm", "rms layer none");
    choice("model.norm_place", "before after");
    choice("model.activation", "silu gelu gelu_new relu");
    choice("model.positions", "learned sinusoidal rope alibi t5 none");
    choice("model.pooling", "last first mean");
    choice("data.format", "text lines jsonl csv tsv pipes");
    choice("data.padding", "removed attended");
    choice("train.schedule", "cosine linear constant");
    choice("train.keep", "best last");
    choice("data.synthetic", "bits map parity marker");
    if (!recipe_.data.synthetic) require("data.train");
    if (recipe_.train.steps.has_value() == recipe_.train.epochs.has_value())
      refuse("give either train.steps or train.epochs.");
    if (!recipe_.model.from) require("model.width model.layers model.heads");
    check_effects();
  }

 private:
  [[noreturn]] void refuse(const std::string& message) const { io::fail_in(recipe_.source, "{}", message); }

  void require(std::string_view names) const {
    for (const std::string_view name : io::split(names, ' ')) {
      if (!given_.contains(name)) refuse(fmt::format("the key {} is missing.", name));
    }
  }

  void choice(const char* name, std::string_view choices) const {
    const std::string value = given_.value(name, "");
    const std::vector<std::string_view> known = io::split(choices, ' ');
    if (given_.contains(name) && std::ranges::count(known, value) == 0)
      refuse(fmt::format("{} cannot be {}. {}", name, io::quote(value), suggest(value, known)));
  }

  void only_if(bool applies, std::string_view names, std::string_view condition) const {
    for (const std::string_view name : io::split(names, ' ')) {
      if (!applies && given_.contains(name)) refuse(fmt::format("{} applies only {}.", name, condition));
    }
  }

  void check_ranges() {
    if (const double share = recipe_.targets.share.value_or(1); share < 0.001 || share > 1)
      refuse("targets.share must be from 0.001 to 1.");
    for (const Key& key : keys_of(recipe_)) {
      const bool is_share = io::is_one_of(key.name, "model.dropout model.attention_dropout train.betas");
      const bool is_count = std::holds_alternative<Count*>(key.field) && key.name != "seed";
      const double bound = is_share ? 1 : is_count ? 0x1p30 : 1e30;
      for (const nlohmann::json& value : given_.value(std::string(key.name), nlohmann::json())) {
        const bool fits =
            !value.is_number() || (value.get<double>() >= key.least && value.get<double>() < bound);
        if (!fits)
          refuse(fmt::format("{} must be at least {} and below {}, not {}.", key.name, key.least, bound,
                             value.get<double>()));
      }
    }
    if (!recipe_.train.betas.empty() && recipe_.train.betas.size() != 2)
      refuse("train.betas must be two numbers.");
    const ModelRecipe& model = recipe_.model;
    if (model.width && model.heads && !model.head_dim && *model.width % *model.heads != 0)
      refuse(fmt::format("model.width is {}, which {} heads do not divide.", *model.width, *model.heads));
  }

  void check_effects() const {
    const ModelRecipe& model = recipe_.model;
    const std::string objective = recipe_.objective.value_or("next_token");
    const std::string tokenizer = recipe_.data.tokenizer.value_or("");
    only_if(!model.from,
            "model.family model.width model.layers model.heads model.kv_heads model.head_dim model.ffn "
            "model.max_length model.vocab_size model.norm model.norm_place model.gated model.activation "
            "model.bias model.tied model.residual model.attention_output model.positions model.rope_theta",
            "to a new model, not with model.from");
    only_if(model.from.has_value(), "lora.rank", "with model.from");
    only_if(recipe_.lora.rank.has_value(), "lora.alpha lora.targets", "with lora.rank");
    only_if(model.stablemask != false, "model.gamma model.horizon", "with model.stablemask = true");
    if (model.from && (tokenizer == "words" || tokenizer == "sentencepiece"))
      refuse("a new vocabulary would not fit the embeddings of model.from. Leave out data.tokenizer.");
    if (recipe_.train.final_lr > peak_rate(recipe_))
      refuse(fmt::format("train.final_lr is above train.lr, which is {}.", peak_rate(recipe_)));
    only_if(model.positions.value_or(model.family.value_or("llama") == "llama" ? "rope" : "") == "rope",
            "model.rope_theta", "to RoPE");
    only_if(model.ffn != 0, "model.gated model.activation", "with an FFN");
    only_if(model.norm != "none", "model.norm_place", "with a norm");
    only_if(objective == "next_token", "unscored data.eos", "to the objective next_token");
    only_if(objective == "next_token" || objective == "permutation", "allow_leak",
            "to the objectives next_token and permutation");
    only_if(!has_labels(recipe_), "data.separator", "to running text");
    only_if(has_labels(recipe_), "data.labels data.label_values data.label_column",
            "to the objectives classify and tag");
    only_if(fills_blanks(recipe_), "targets.share targets.spans", "to the objectives masked and permutation");
    only_if(objective == "permutation",
            "permutation.orders permutation.context permutation.query_reads permutation.memory",
            "to the objective permutation");

    only_if(objective == "classify", "model.pooling data.padding", "to the objective classify");
    only_if(tokenizer == "words" || tokenizer == "sentencepiece", "data.vocab_size",
            "to the tokenizers words and sentencepiece");
    only_if(tokenizer == "words", "data.lowercase", "to the tokenizer words");
    only_if(recipe_.train.schedule != "constant", "train.final_lr", "to a schedule that decays");
    const Text& synthetic = recipe_.data.synthetic;
    only_if(!synthetic,
            "data.train data.valid data.tokenizer data.format data.separator data.text_column "
            "data.label_column data.encoding data.labels data.eos data.special_tokens model.from",
            "to files, not with data.synthetic");
    if (synthetic == "bits" && has_labels(recipe_))
      refuse("random bits have no labels. Choose another objective.");
    if (synthetic && synthetic != "bits" && objective != "tag")
      refuse(fmt::format("the task {} needs objective = \"tag\".", *synthetic));
    if (synthetic && recipe_.data.length == 1) refuse("data.synthetic needs a data.length of 2 or more.");
    only_if(recipe_.data.valid || synthetic, "train.eval_every train.eval_batches", "with data.valid");
    if (recipe_.train.keep == "best" && !recipe_.data.valid && !synthetic)
      refuse("train.keep = \"best\" needs data.valid.");
    if (has_labels(recipe_) && recipe_.data.format == "text")
      refuse("running text has no labels. Choose another data.format.");
  }

  Recipe recipe_;
  nlohmann::json given_;
};

}  // namespace

void check_recipe(const Recipe& recipe) {
  RecipeCheck(recipe).run();
}

}  // namespace grille::train
