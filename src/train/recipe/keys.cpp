#include "train/recipe/keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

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
      {"seed", &recipe.seed, 0, "Decides the first weights, the order of the data, and dropout.", training, 0,
       1e30},
      {"objective", &recipe.objective, "next_token", "What the model learns to predict.", training, 0, 0,
       "next_token masked permutation classify tag"},
      {"mask", &recipe.mask, none,
       "One mask, or a list that repeats over the layers. By default causal, or full for masked and "
       "permutation; a pretrained model keeps its own under its own objective."},
      {"allow_leak", &recipe.allow_leak, false, "Train although a position can reach its target."},
      {"unscored", &recipe.unscored, none,
       "The first positions of each sequence, which have no loss. By default as the mask needs."},
      {"model.from", &model.from, none, "A pretrained model or an earlier run to start from.", nothing},
      {"model.family", &model.family, "llama",
       "One of llama, gpt2, bloom, bert and xlnet. It gives the tensors' names, and the defaults of the "
       "other keys.",
       new_model},
      {"model.width", &model.width, none, "The size of a token's state. Required for a new model.", new_model,
       1},
      {"model.layers", &model.layers, none, "Required for a new model.", new_model, 1},
      {"model.heads", &model.heads, none, "The heads of the queries. Required for a new model.", new_model,
       1},
      {"model.kv_heads", &model.kv_heads, none,
       "The heads of the keys and values. By default as many as heads.", new_model, 1},
      {"model.head_dim", &model.head_dim, none, "By default width / heads.", new_model, 1},
      {"model.ffn", &model.ffn, none,
       "The feed-forward width, or 0 for none. By default 4 times width, or if gated 8/3 times, rounded up "
       "to 16.",
       new_model},
      {"model.max_length", &model.max_length, none, "By default data.length.", new_model, 1},
      {"model.vocab_size", &model.vocab_size, none,
       "By default the tokenizer's, and one more if it lacks a mask token that is needed.", new_model, 1},
      {"model.norm", &model.norm, none, "By default the family's.", new_model, 0, 0, "rms layer none"},
      {"model.norm_place", &model.norm_place, none,
       "By default the family's. With after, a norm follows each residual sum, and there is no final norm.",
       new_model, 0, 0, "before after"},
      {"model.gated", &model.gated, none, "Whether the FFN has a gate. By default as in the family.",
       new_model},
      {"model.activation", &model.activation, none, "The FFN's. By default the family's.", new_model, 0, 0,
       "silu gelu gelu_new relu"},
      {"model.bias", &model.bias, none, "Whether projections have biases. By default as in the family.",
       new_model},
      {"model.tied", &model.tied, true, "The head is the embedding table.", new_model},
      {"model.residual", &model.residual, true, "Each branch is added to its input.", new_model},
      {"model.attention_output", &model.attention_output, true, "A projection follows attention.", new_model},
      {"model.positions", &model.positions, none, "How positions are encoded. By default as in the family.",
       new_model, 0, 0, "learned sinusoidal rope alibi t5 none"},
      {"model.rope_theta", &model.rope_theta, none, "RoPE's base. By default 10000.", new_model, 1},
      {"model.stablemask", &model.stablemask, none, "Use StableMask. Off in a new model.", structure},
      {"model.gamma", &model.gamma, none,
       "StableMask's decay: one number, or one for each head. By default 2^(-8h / heads).", structure},
      {"model.horizon", &model.horizon, none, "StableMask's length. By default data.length.", structure, 1},
      {"model.sinks", &model.sinks, none,
       "Add a learned logit to each head's denominator. Off in a new model.", structure},
      {"model.urpe", &model.urpe, none,
       "Learn a gain for each head and distance, which all layers share. Off in a new model.", structure},
      {"model.prefix_tokens", &model.prefix_tokens, none,
       "Artificial tokens before each sequence. Every token sees them, and keeps its own position. None in a "
       "new model.",
       structure},
      {"model.prefix_learnable", &model.prefix_learnable, true, "Whether those learn."},
      {"model.pooling", &model.pooling, none,
       "The tokens that a classifier reads. By default as in an encoder's family; else last, or first on a "
       "masked model.",
       structure, 0, 0, "last first mean"},
      {"model.problem", &model.problem, none,
       "What a classifier gives. By default single_label, or that of model.from's head.", structure, 0, 0,
       "single_label multi_label regression"},
      {"model.dropout", &model.dropout, 0.0,
       "Of the embeddings and each branch, whatever a pretrained config says.", training, 0, 1},
      {"model.attention_dropout", &model.attention_dropout, 0.0, "Of the attention weights, likewise.",
       training, 0, 1},
      {"model.init_std", &model.init_std, 0.02,
       "Of new weights. Those that write to the residual get 1 / sqrt(2 layers) of it.", training, 1e-9},
      {"targets.share", &recipe.targets.share, recipe.objective == "masked" ? 0.15 : 1.0 / 6,
       "The share of tokens that is predicted: 1/6 for permutation, and 0.15 for masked.", training, 1e-3},
      {"targets.spans", &recipe.targets.spans, false,
       "Draw spans of n = 1 to 5 tokens, in proportion to 1 / n, each in a stretch of n / share."},
      {"permutation.orders", &recipe.permutation.orders, 1, "The orders drawn for each sequence of a batch.",
       training, 1},
      {"permutation.context", &recipe.permutation.context, none,
       "By default the tokens that are no targets are tied: they all see each other, as in XLNet.", structure,
       0, 0, "tied ordered"},
      {"permutation.query_reads", &recipe.permutation.query_reads, none,
       "The content states that the query stream reads. By default those before its own layer, as in XLNet.",
       structure, 0, 0, "previous final"},
      {"permutation.memory", &recipe.permutation.memory, 0,
       "The document's earlier tokens that run first, without gradients; every token sees their states. For "
       "the family xlnet, with its own positions, no prefix tokens, and the default query_reads."},
      {"lora.rank", &lora.rank, none, "Keep the pretrained weights fixed, and learn an update of this rank.",
       training, 1},
      {"lora.alpha", &lora.alpha, lora.rank ? json(2 * *lora.rank) : none,
       "The update is scaled by alpha / rank. By default twice the rank.", training, 1e-9},
      {"lora.targets", &lora.targets, none,
       "The projections to adapt, such as q_proj and v_proj. By default all those of the layers."},
      {"data.train", &data.train, none,
       "A file, a folder, a pattern, a list of those, or - for standard input.", nothing},
      {"data.valid", &data.valid, none, "Likewise, for validation. It is optional.", nothing},
      {"data.synthetic", &data.synthetic, none, "A task in place of both.", training, 0, 0,
       "bits map parity marker"},
      {"data.tokenizer", &data.tokenizer, model.from ? none : "bytes",
       "One of bytes, words and sentencepiece, or a hub name, folder or file. With model.from, by default "
       "its own.",
       nothing},
      {"data.vocab_size", &data.vocab_size, data.tokenizer == "words" ? 50000 : 8192,
       "The most tokens to learn from data.train; for words, 50000 by default.", corpus, 1},
      {"data.lowercase", &data.lowercase, false, "For the tokenizer words.", corpus},
      {"data.length", &data.length, none,
       "The longest sequence. By default the model's length, which is 256 for a new one; at most 512, except "
       "for labels.",
       training, 1},
      {"data.format", &data.format, "", "By default detected.", corpus, 0, 0,
       "text lines jsonl csv tsv pipes conll"},
      {"data.separator", &data.separator, none,
       "In running text, the line that parts documents; an empty string for blank lines.", corpus},
      {"data.text_column", &data.text_column, "", "The column or JSON key of the text. By default detected.",
       corpus},
      {"data.label_column", &data.label_column, "", "That of the label. By default detected.", corpus},
      {"data.pair_column", &data.pair_column, none, "That of a classifier's second text.", corpus},
      {"data.encoding", &data.encoding, "", "The files' encoding. By default detected.", corpus},
      {"data.labels", &data.labels, none,
       "A list of names, or a JSON file. By default those of a pretrained head that has them all, else those "
       "in data.train, sorted.",
       corpus},
      {"data.label_values", &data.label_values, none,
       "What the files call each of the labels, such as [1, 2]. By default their names, or indices from 0.",
       corpus},
      {"data.special_tokens", &data.special_tokens, none,
       "Read a special token's spelling in a text as the token. Off, unless model.from was trained so.",
       corpus},
      {"data.eos", &data.eos, true, "End each document with EOS.", corpus},
      {"data.loss", &data.loss, none,
       "Which tokens of prompts with answers are targets. By default the answers.", training, 0, 0,
       "answers all"},
      {"data.pack", &data.pack, !has_labels(recipe) && !data.synthetic,
       "Fill a batch to train.batch times data.length tokens. Off for labels and synthetic data."},
      {"data.shuffle", &data.shuffle, true, "Take a new order in each epoch."},
      {"data.padding", &data.padding, "removed",
       "With attended, a classifier's batches are padded on the right and the pads are read: the classic "
       "bug, for comparison.",
       training, 0, 0, "removed attended"},
      {"data.cache", &data.cache, none,
       "Where tokenized corpora are kept: $GRILLE_CACHE, else grille in $XDG_CACHE_HOME or ~/.cache. "
       "Anything in it may be deleted.",
       nothing},
      {"train.steps", &train.steps, none, "Give this or train.epochs.", nothing, 1},
      {"train.epochs", &train.epochs, none, "Give this or train.steps.", nothing, 1},
      {"train.batch", &train.batch, 8,
       "Sequences, for all ranks together. With data.pack, as many as fill that many of the full length.",
       training, 1},
      {"train.accumulate", &train.accumulate, 1, "A step takes this many batches, one after another.",
       training, 1},
      {"train.lr", &train.lr,
       lora.rank    ? 3e-4
       : model.from ? 5e-5
                    : 1e-3,
       "The peak learning rate. By default 5e-5 with model.from, and 3e-4 with LoRA."},
      {"train.final_lr", &train.final_lr, 0.0, "Where the schedule ends."},
      {"train.warmup", &train.warmup, none,
       "Steps of linear rise. By default a twentieth of all, or 0 if the schedule is constant."},
      {"train.schedule", &train.schedule, "cosine", "How the rate falls.", training, 0, 0,
       "cosine linear constant"},
      {"train.betas", &train.betas, {0.9, 0.999}, "AdamW's.", training, 0, 1},
      {"train.epsilon", &train.epsilon, 1e-8, "AdamW's.", training, 1e-14},
      {"train.weight_decay", &train.weight_decay, 0.01, "AdamW's. Only projections and embeddings decay."},
      {"train.clip", &train.clip, 1.0, "The largest norm of all gradients, or 0 for no limit."},
      {"train.precision", &train.precision, "f32",
       "What the products' inputs are rounded to. Weights, gradients and moments stay in f32.", training, 0,
       0, "f32 bf16"},
      {"train.eval_every", &train.eval_every, train.steps ? json((*train.steps + 4) / 5) : none,
       "Steps between validations: by default a fifth of train.steps, or an epoch. One also follows the last "
       "step.",
       training, 1},
      {"train.eval_batches", &train.eval_batches, none, "The batches in a validation. By default all.",
       training, 1},
      {"train.save_every", &train.save_every, none,
       "Steps between checkpoints. By default ten minutes' worth.", nothing, 1},
      {"train.keep", &train.keep, data.valid || data.synthetic ? "best" : "last",
       "The model to save. The best has the lowest validation loss, or for labels the highest accuracy. "
       "Without validation data it is the last.",
       training, 0, 0, "best last"},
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

std::vector<KeyHelp> help_on_keys() {
  Recipe recipe;
  recipe.data.valid = "";  // for the defaults of a usual recipe
  std::vector<KeyHelp> all;
  for (const Key& key : keys_of(recipe)) {
    std::string fallback = key.fallback.is_number_float() ? fmt::format("{:.4g}", key.fallback.get<double>())
                                                          : key.fallback.dump();
    if (fallback == "null" || fallback == R"("")") fallback.clear();
    KeyHelp& help = all.emplace_back(KeyHelp{std::string(key.name), fallback, std::string(key.meaning)});
    if (key.choices.empty()) continue;
    for (const std::string_view choice : io::split(key.choices, ' ')) help.choices.emplace_back(choice);
  }
  return all;
}

std::string describe_keys() {
  std::string text;
  for (const auto& [name, fallback, meaning, choices] : help_on_keys()) {
    text += fmt::format("  {:<30} {}{}\n", fallback.empty() ? name : fmt::format("{} = {}", name, fallback),
                        meaning, choices.empty() ? "" : fmt::format(" One of {}.", fmt::join(choices, ", ")));
  }
  return text;
}

}  // namespace grille::train
