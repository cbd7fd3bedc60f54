#include "train/recipe/keys.h"

#include "offered/core/fail.h"
#include "offered/io/strings.h"

namespace grille::train {

using nlohmann::json;

std::vector<Key> keys_of(Recipe& recipe) {
  using enum Affects;
  ModelRecipe& model = recipe.model;
  LoraRecipe& lora = recipe.lora;
  DataRecipe& data = recipe.data;
  TrainRecipe& train = recipe.train;
  const json none;
  return {
      {"seed", &recipe.seed, 0, "of the weights, the order and dropout", training, 0, 1e30},
      {"objective", &recipe.objective, "next_token", "what the model learns to predict", training, 0, 0,
       "next_token masked permutation classify tag"},
      {"mask", &recipe.mask, none, "one mask, or a list for the layers"},
      {"allow_leak", &recipe.allow_leak, false, "train though a target can be seen"},
      {"unscored", &recipe.unscored, none, "first positions that have no loss"},
      {"model.from", &model.from, none, "a pretrained model to start from", nothing},
      {"model.family", &model.family, "llama", "or gpt2, bloom, bert, xlnet", new_model},
      {"model.width", &model.width, none, "of the states", new_model, 1},
      {"model.layers", &model.layers, none, "how many", new_model, 1},
      {"model.heads", &model.heads, none, "of the queries", new_model, 1},
      {"model.kv_heads", &model.kv_heads, none, "of the keys and values", new_model, 1},
      {"model.head_dim", &model.head_dim, none, "by default width / heads", new_model, 1},
      {"model.ffn", &model.ffn, none, "its width; 0 for none", new_model},
      {"model.max_length", &model.max_length, none, "by default data.length", new_model, 1},
      {"model.vocab_size", &model.vocab_size, none, "by default the tokenizer's", new_model, 1},
      {"model.norm", &model.norm, none, "its kind", new_model, 0, 0, "rms layer none"},
      {"model.norm_place", &model.norm_place, none, "as against the residual sum", new_model, 0, 0,
       "before after"},
      {"model.gated", &model.gated, none, "the FFN has a gate", new_model},
      {"model.activation", &model.activation, none, "of the FFN", new_model, 0, 0, "silu gelu gelu_new relu"},
      {"model.bias", &model.bias, none, "projections have biases", new_model},
      {"model.tied", &model.tied, true, "the head is the embedding table", new_model},
      {"model.residual", &model.residual, true, "branches add to their input", new_model},
      {"model.attention_output", &model.attention_output, true, "a projection follows it", new_model},
      {"model.positions", &model.positions, none, "how they are encoded", new_model, 0, 0,
       "learned sinusoidal rope alibi t5 none"},
      {"model.rope_theta", &model.rope_theta, none, "RoPE's base", new_model, 1},
      {"model.stablemask", &model.stablemask, none, "use StableMask", structure},
      {"model.gamma", &model.gamma, none, "StableMask's decay", structure},
      {"model.horizon", &model.horizon, none, "StableMask's length", structure, 1},
      {"model.sinks", &model.sinks, none, "a learned logit in each softmax", structure},
      {"model.urpe", &model.urpe, none, "a learned gain for each distance", structure},
      {"model.prefix_tokens", &model.prefix_tokens, none, "artificial ones that all see", structure},
      {"model.prefix_learnable", &model.prefix_learnable, true, "those learn"},
      {"model.pooling", &model.pooling, none, "what a classifier reads", structure, 0, 0, "last first mean"},
      {"model.problem", &model.problem, none,
       "what a classifier gives: one label, unless its head has another kind", structure, 0, 0,
       "single_label multi_label regression"},
      {"model.dropout", &model.dropout, 0.0, "of embeddings and branches", training, 0, 1},
      {"model.attention_dropout", &model.attention_dropout, 0.0, "of its weights", training, 0, 1},
      {"model.init_std", &model.init_std, 0.02, "of new weights", training, 1e-9},
      {"targets.share", &recipe.targets.share, recipe.objective == "masked" ? 0.15 : 1.0 / 6,
       "of tokens that are predicted; 0.15 if masked", training, 1e-3},
      {"targets.spans", &recipe.targets.spans, false, "draw them in spans"},
      {"permutation.orders", &recipe.permutation.orders, 1, "for each sequence", training, 1},
      {"permutation.context", &recipe.permutation.context, none, "of given tokens", structure, 0, 0,
       "tied ordered"},
      {"permutation.query_reads", &recipe.permutation.query_reads, none, "which layer's content", structure,
       0, 0, "previous final"},
      {"permutation.memory", &recipe.permutation.memory, 0, "earlier tokens to keep"},
      {"lora.rank", &lora.rank, none, "train an adapter of this rank", training, 1},
      {"lora.alpha", &lora.alpha, lora.rank ? json(2 * *lora.rank) : none, "by default twice the rank",
       training, 1e-9},
      {"lora.targets", &lora.targets, none, "modules to adapt; by default all"},
      {"data.train", &data.train, none, "files, folders or -", nothing},
      {"data.valid", &data.valid, none, "likewise", nothing},
      {"data.synthetic", &data.synthetic, none, "a task in place of files", training, 0, 0,
       "bits map parity marker"},
      {"data.tokenizer", &data.tokenizer, model.from ? none : "bytes",
       "or words, sentencepiece, a name or path; that of model.from", nothing},
      {"data.vocab_size", &data.vocab_size, data.tokenizer == "words" ? 50000 : 8192,
       "most tokens to learn; 50000 words", corpus, 1},
      {"data.lowercase", &data.lowercase, false, "for words", corpus},
      {"data.length", &data.length, none, "the longest sequence", training, 1},
      {"data.format", &data.format, "", "by default detected", corpus, 0, 0,
       "text lines jsonl csv tsv pipes conll"},
      {"data.separator", &data.separator, none, "the line between documents", corpus},
      {"data.text_column", &data.text_column, "", "by default detected", corpus},
      {"data.label_column", &data.label_column, "", "by default detected", corpus},
      {"data.pair_column", &data.pair_column, none, "of a second text", corpus},
      {"data.encoding", &data.encoding, "", "by default detected", corpus},
      {"data.labels", &data.labels, none, "their names, or a JSON file", corpus},
      {"data.label_values", &data.label_values, none, "what the files call each", corpus},
      {"data.special_tokens", &data.special_tokens, none, "read their spellings as tokens", corpus},
      {"data.eos", &data.eos, true, "end each document with EOS", corpus},
      {"data.loss", &data.loss, none, "which tokens of prompts with answers have one; answers", training, 0,
       0, "answers all"},
      {"data.pack", &data.pack, !has_labels(recipe) && !data.synthetic,
       "fill a batch by tokens; not for labels"},
      {"data.shuffle", &data.shuffle, true, "a new order in each epoch"},
      {"data.padding", &data.padding, "removed", "of a classifier's batches", training, 0, 0,
       "removed attended"},
      {"data.cache", &data.cache, none, "a folder for tokenized corpora", nothing},
      {"train.steps", &train.steps, none, "this, or epochs", nothing, 1},
      {"train.epochs", &train.epochs, none, "this, or steps", nothing, 1},
      {"train.batch", &train.batch, 8, "sequences, over all ranks", training, 1},
      {"train.accumulate", &train.accumulate, 1, "batches in a step", training, 1},
      {"train.lr", &train.lr,
       lora.rank    ? 3e-4
       : model.from ? 5e-5
                    : 1e-3,
       "the peak; 5e-5 with model.from, 3e-4 with LoRA"},
      {"train.final_lr", &train.final_lr, 0.0, "where the schedule ends"},
      {"train.warmup", &train.warmup, none, "steps; by default a twentieth"},
      {"train.schedule", &train.schedule, "cosine", "of the rate", training, 0, 0, "cosine linear constant"},
      {"train.betas", &train.betas, {0.9, 0.999}, "AdamW's", training, 0, 1},
      {"train.epsilon", &train.epsilon, 1e-8, "AdamW's", training, 1e-14},
      {"train.weight_decay", &train.weight_decay, 0.01, "AdamW's"},
      {"train.clip", &train.clip, 1.0, "the gradients' norm; 0 for none"},
      {"train.precision", &train.precision, "f32", "of the products' inputs", training, 0, 0, "f32 bf16"},
      {"train.eval_every", &train.eval_every, train.steps ? json((*train.steps + 4) / 5) : none,
       "steps; by default five times, or each epoch", training, 1},
      {"train.eval_batches", &train.eval_batches, none, "by default all", training, 1},
      {"train.save_every", &train.save_every, none, "steps; by default ten minutes", nothing, 1},
      {"train.keep", &train.keep, data.valid || data.synthetic ? "best" : "last",
       "which model; best with data.valid", training, 0, 0, "best last"},
  };
}

void Key::read(const io::KeyReader& value) const {
  const auto assign = [&]<class Field>(Field* own) {
    if constexpr (requires { own->empty(); })
      *own = value.list<typename Field::value_type>();
    else
      *own = value.optional<typename Field::value_type>();
  };
  if (!value.is_null()) std::visit(assign, field);
}

json given_keys(Recipe recipe) {
  json given = json::object();
  for (const Key& key : keys_of(recipe)) {
    const auto note = [&](auto* field) {
      if constexpr (requires { field->empty(); }) {
        if (!field->empty()) given[std::string(key.name)] = *field;
      } else if (*field) {
        given[std::string(key.name)] = **field;
      }
    };
    std::visit(note, key.field);
  }
  return given;
}

Recipe recipe_from_keys(const json& given) {
  Recipe recipe;
  const io::KeyReader values(given, recipe.source);
  for (const Key& key : keys_of(recipe)) key.read(values[key.name]);
  return recipe;
}

FullRecipe::FullRecipe(const Recipe& recipe) : Recipe(recipe), given(recipe) {
  const json known = given_keys(recipe);
  for (const Key& key : keys_of(*this)) {
    if (!known.contains(key.name)) key.read({key.fallback, source});
  }
}

std::string describe_keys() {
  Recipe recipe;
  std::string text;
  for (const Key& key : keys_of(recipe)) {
    const std::string start = key.fallback.is_null() ? "" : fmt::format(" = {:.12}", key.fallback.dump());
    text += fmt::format("  {:<30} {}{}{}\n", std::string(key.name) + start, key.meaning,
                        key.choices.empty() ? "" : ": ", io::replaced(key.choices, " ", ", "));
  }
  return text;
}

}  // namespace grille::train
