#include "model/families/families.h"

#include <algorithm>
#include <array>

#include "offered/core/fail.h"
#include "offered/core/nearest.h"
#include "offered/core/numbers.h"
#include "offered/io/strings.h"
#include "offered/kernels/attention.h"
#include "offered/model/blueprint.h"

namespace grille {
namespace {

using nlohmann::json;

constexpr std::array families = {&llama_family, &gemma_family,      &gpt2_family,
                                 &bloom_family, &bert_family,       &distilbert_family,
                                 &mpnet_family, &modernbert_family, &xlnet_family};

void read_common_options(const io::KeyReader& options, Architecture& model) {
  model.config.family = options["model_type"].text();
  model.config.label_values = options["label_values"].list<std::string>();
  model.may_lack_head = model.config.predicts == Predicts::masked;
  for (const std::string& name : options["architectures"].list<std::string>()) {
    const std::string_view kind = std::string_view(name).substr(
        std::min(name.size(), model.classes.prefix.size() + model.classes.infix.size()));
    if (!name.ends_with(model.classes.language_model) && kind != "Model" && kind != "ForPreTraining")
      options["architectures"].refuse_value(
          "Only language models, models without a head, classifiers of texts, and encoders' classifiers of "
          "tokens are.");
    model.may_lack_head = model.may_lack_head || kind == "Model";
  }
  if (!options["is_causal"].flag(true))
    options["is_causal"].refuse_value("Remove it, and run the model under the mask full.");
  // Bookkeeping, training settings, and the defaults for decoding that older versions of transformers saved.
  options.pass_over({"transformers_version",
                     "transformers.js_config",
                     "torch_dtype",
                     "dtype",
                     "use_cache",
                     "return_dict",
                     "output_attentions",
                     "output_hidden_states",
                     "output_past",
                     "attn_implementation",
                     "tokenizer_class",
                     "id2label",
                     "label2id",
                     "problem_type",
                     "num_labels",
                     "finetuning_task",
                     "sentence_transformers",
                     "sbert_ce_default_activation_function",
                     "task_specific_params",
                     "initializer_range",
                     "gradient_checkpointing",
                     "chunk_size_feed_forward",
                     "bos_token_id",
                     "eos_token_id",
                     "pad_token_id",
                     "unk_token_id",
                     "do_sample",
                     "max_length",
                     "min_length",
                     "temperature",
                     "top_k",
                     "top_p",
                     "typical_p",
                     "num_beams",
                     "num_beam_groups",
                     "num_return_sequences",
                     "diversity_penalty",
                     "length_penalty",
                     "repetition_penalty",
                     "no_repeat_ngram_size",
                     "encoder_no_repeat_ngram_size"});
}

}  // namespace

Architecture read_family(const io::KeyReader& options, const Observer& observer) {
  std::string known;
  for (const Family* family : families) {
    if (io::is_one_of(options["model_type"].text(), family->model_types))
      return family->read(options, observer);
    known.append(known.empty() ? "" : " ").append(family->model_types);
  }
  options["model_type"].refuse_value("The families are " + io::replaced(known, " ", ", ") + ".");
}

void split_into_heads(ModelConfig& config, const std::string& file) {
  if (config.width % config.heads != 0)
    fail("{}: the width is {}, which {} heads do not divide.", file, config.width, config.heads);
  config.kv_heads = config.heads;
  config.head_dim = config.width / config.heads;
  check_sizes(config, file);
}

void check_sizes(const ModelConfig& config, const std::string& file) {
  // Far above any model. Sizes are multiplied, and lists made, before the weights are seen.
  constexpr int64_t most = 1 << 16;
  if (config.layers > most || config.heads > most) {
    fail("{}: {} layers of {} heads are more than the limit of {} for each.", file, config.layers,
         config.heads, most);
  }
  if (config.heads % config.kv_heads != 0) {
    fail("{}: {} heads cannot share {} key and value heads evenly.", file, config.heads, config.kv_heads);
  }
  if (config.head_dim < 1 || config.head_dim > kernels::most_head_dim) {
    fail("{}: a head_dim of {} is not implemented. It must be from 1 to {}.", file, config.head_dim,
         kernels::most_head_dim);
  }
}

Architecture architecture_of(const Blueprint& blueprint, const Observer& observer) {
  const io::KeyReader options(blueprint.base, blueprint.config_file);
  Architecture model = read_family(options, observer);
  read_common_options(options, model);
  refuse_unread(options, &observer);
  apply_changes(model, {blueprint.changes, blueprint.config_file});
  for (const LayerSpec& layer : model.layers) model.config.masks.push_back(layer.attention.mask);
  // RoBERTa's positions skip the pads before them, which a cache or another branch would hide.
  model.config.shares_prefixes = model.embedding.first_position == 0 && !has_transformer_xl_positions(model);
  model.config.counts_in_cache = std::ranges::all_of(model.layers, [](const LayerSpec& layer) {
    const AttentionSpec& own = layer.attention;
    return (own.positions == RelativePositions::rope || own.positions == RelativePositions::alibi) &&
           own.horizon == 0 && own.urpe_reach == 0;
  });
  model.config.stop_tokens = blueprint.stop_tokens;
  model.config.adapted = blueprint.adapted;
  if (blueprint.skips_pads && !model.config.labels.empty() && model.config.pooling == Pooling::last &&
      model.config.predicts == Predicts::next_token) {
    const std::vector<Token> pads = tokens_of(options["pad_token_id"]);
    if (!pads.empty()) model.config.skipped_pad = pads[0];
  }
  return model;
}

Blueprint new_blueprint(const std::string& family, json keys, const std::string& source) {
  const Family* found = nullptr;
  std::vector<std::string_view> known;
  for (const Family* each : families) {
    if (!each->keys.empty() && known.emplace_back(io::split(each->model_types, ' ')[0]) == family)
      found = each;
  }
  if (found == nullptr)
    fail("{}: no model of the family '{}' can be made. {}", source, family, suggest(family, known));
  Blueprint model{.source = source, .config_file = source};
  model.base = {
      {"model_type", family}, {"vocab_size", keys["vocab_size"]}, {"tie_word_embeddings", keys["tied"]}};
  // A gated FFN has three matrices, and so two thirds of the usual width.
  const int64_t width = keys["width"];
  if (!keys.contains("ffn"))
    keys["ffn"] = keys.value("gated", family == "llama") ? round_up(8 * width / 3, 16) : 4 * width;
  model.changes = keys;
  for (const ConfigKey& names : found->keys) {
    const std::string key(names.recipe);
    if (!keys.contains(key)) continue;
    const bool is_none = key == "ffn" && keys[key] == 0;
    model.base[std::string(names.config)] = is_none ? json(1) : keys[key];
    if (!is_none) model.changes.erase(key);
  }
  for (const char* key : {"vocab_size", "tied", "dropout", "attention_dropout"}) model.changes.erase(key);
  // Where a family's config has no length, only a table of positions needs one.
  if (keys.value("positions", "") != "learned") model.changes.erase("max_length");
  return model;
}

}  // namespace grille
