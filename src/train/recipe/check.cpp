#include "grille/mask/parse.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "train/recipe/keys.h"

namespace grille::train {
namespace {

class RecipeCheck {
 public:
  explicit RecipeCheck(const Recipe& recipe) : recipe_(recipe), given_(given_keys(recipe)) {}

  void run() {
    check_values();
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

  void only_if(bool applies, std::string_view names, std::string_view condition) const {
    for (const std::string_view name : io::split(names, ' ')) {
      if (!applies && given_.contains(name)) refuse(fmt::format("{} applies only {}.", name, condition));
    }
  }

  void check_values() {
    if (const Number share = recipe_.targets.share; share && (*share < 0.001 || *share > 1))
      refuse("targets.share must be from 0.001 to 1.");
    const io::KeyReader values(given_, recipe_.source);
    for (const Key& key : keys_of(recipe_)) {
      if (!given_.contains(key.name)) continue;
      if (!key.choices.empty()) values[key.name].choice(key.choices);
      const double below = key.below > 0                               ? key.below
                           : std::holds_alternative<Count*>(key.field) ? 0x1p30
                                                                       : 1e30;
      for (const nlohmann::json& value : given_[std::string(key.name)]) {
        const bool fits =
            !value.is_number() || (value.get<double>() >= key.least && value.get<double>() < below);
        if (!fits)
          refuse(fmt::format("{} must be at least {} and below {}, not {}.", key.name, key.least, below,
                             value.get<double>()));
      }
    }
    if (!recipe_.train.betas.empty() && recipe_.train.betas.size() != 2)
      refuse("train.betas must be two numbers.");
    const ModelRecipe& model = recipe_.model;
    if (model.width && model.heads && !model.head_dim && *model.width % *model.heads != 0)
      refuse(fmt::format("model.width is {}, which {} heads do not divide.", *model.width, *model.heads));
  }

  void check_effects() {
    const ModelRecipe& model = recipe_.model;
    const FullRecipe full(recipe_);
    const std::string& objective = *full.objective;
    const Text& tokenizer = recipe_.data.tokenizer;
    for (const Key& key : keys_of(recipe_))
      only_if(!model.from || key.affects != Affects::new_model, key.name,
              "to a new model, not with model.from");
    only_if(model.from.has_value(), "lora.rank", "with model.from");
    only_if(recipe_.lora.rank.has_value(), "lora.alpha lora.targets", "with lora.rank");
    only_if(model.stablemask != false, "model.gamma model.horizon", "with model.stablemask = true");
    if (model.from && (tokenizer == "words" || tokenizer == "sentencepiece"))
      refuse("a new vocabulary would not fit the embeddings of model.from. Leave out data.tokenizer.");
    if (recipe_.train.final_lr > full.train.lr)
      refuse(fmt::format("train.final_lr is above train.lr, which is {}.", *full.train.lr));
    only_if(model.positions ? model.positions == "rope" : full.model.family == "llama", "model.rope_theta",
            "to RoPE");
    only_if(model.ffn != 0, "model.gated model.activation", "with an FFN");
    only_if(model.norm != "none", "model.norm_place", "with a norm");
    only_if(objective == "next_token", "unscored data.eos data.loss", "to the objective next_token");
    only_if(objective == "next_token" || objective == "permutation", "allow_leak",
            "to the objectives next_token and permutation");
    only_if(!has_labels(recipe_), "data.separator", "to running text");
    only_if(has_labels(recipe_), "data.labels data.label_values data.label_column",
            "to the objectives classify and tag");
    only_if(fills_blanks(recipe_), "targets.share targets.spans", "to the objectives masked and permutation");
    only_if(objective == "permutation",
            "permutation.orders permutation.context permutation.query_reads permutation.memory",
            "to the objective permutation");

    only_if(objective == "classify", "model.pooling model.problem data.padding data.pair_column",
            "to the objective classify");
    only_if(recipe_.model.problem != "regression", "data.labels data.label_values",
            "to labels, not to a regression");
    for (const std::string& mask : recipe_.mask) {
      if (objective == "masked" && parse_mask(mask).diffusion_block())
        refuse(
            "block_diffusion needs a noised and a clean copy of each text, which the objective masked does "
            "not build. Use it with grille.attention.");
    }
    if (recipe_.data.format == "conll" && objective != "tag")
      refuse("the format conll needs objective = \"tag\".");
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
