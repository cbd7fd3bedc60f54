#include "model/families.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/nearest.h"
#include "core/numbers.h"
#include "kernels/attention.h"
#include "model/blueprint.h"

namespace grille {
namespace {

using nlohmann::json;

void read_common_options(ConfigReader& options, Architecture& model) {
  model.config.label_values = options.texts("label_values");
  for (const std::string& name : options.texts("architectures")) {
    const std::string_view kind =
        std::string_view(name).substr(std::min(name.size(), model.class_prefix.size()));
    if (!name.ends_with(model.class_suffix) && kind != "Model" && kind != "ForPreTraining")
      options.refuse("architectures", "Only language models, and the classifiers of causal ones, are.");
  }
  if (!options.flag("is_causal", true))
    options.refuse("is_causal", "Remove it, and run the model under the mask full.");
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

Architecture read_family(ConfigReader& options) {
  const std::string type = options.text("model_type");
  std::string known;
  for (const Family& family : families()) {
    if (family.model_type == type) return family.read(options, type);
    known.append(known.empty() ? "" : ", ").append(family.model_type);
  }
  options.refuse("model_type", "The families are " + known + ".");
}

std::span<const Family> families() {
  static const std::array all = {Family{"llama", read_llama, llama_spellings},
                                 Family{"mistral", read_llama},
                                 Family{"qwen2", read_llama},
                                 Family{"qwen3", read_llama},
                                 Family{"gpt2", read_gpt2, gpt2_spellings},
                                 Family{"bloom", read_bloom, bloom_spellings},
                                 Family{"bert", read_bert, bert_spellings},
                                 Family{"roberta", read_bert},
                                 Family{"xlnet", read_xlnet, xlnet_spellings}};
  return all;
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
  ConfigReader options(blueprint.base, blueprint.config_file);
  Architecture model = read_family(options);
  read_common_options(options, model);
  options.finish(observer);
  ConfigReader changes(blueprint.changes, blueprint.config_file);
  apply_changes(model, changes);
  model.config.stop_tokens = blueprint.stop_tokens;
  model.config.adapted = blueprint.adapted;
  if (blueprint.skips_pads && !model.config.labels.empty() && model.config.pooling == Pooling::last &&
      model.config.predicts == Predicts::next_token) {
    const std::vector<Token> pads = options.tokens("pad_token_id");
    if (!pads.empty()) model.config.skipped_pad = pads[0];
  }
  return model;
}

Blueprint new_blueprint(const std::string& family, json keys, const std::string& source) {
  const auto found = std::ranges::find(families(), family, &Family::model_type);
  if (found == families().end() || found->spellings.empty()) {
    std::vector<std::string_view> known;
    for (const Family& each : families()) {
      if (!each.spellings.empty()) known.push_back(each.model_type);
    }
    fail("{}: no model of the family '{}' can be made. {}", source, family, suggest(family, known));
  }
  Blueprint model{.source = source, .config_file = source};
  model.base = {{"model_type", family},
                {"vocab_size", keys["vocab_size"]},
                {"tie_word_embeddings", keys.value("tied", true)}};
  // A gated FFN has three matrices, and so two thirds of the usual width.
  const int64_t width = keys["width"];
  if (!keys.contains("ffn"))
    keys["ffn"] = keys.value("gated", family == "llama") ? round_up(8 * width / 3, 16) : 4 * width;
  model.changes = keys;
  for (const Spelling& spelling : found->spellings) {
    const std::string key(spelling.recipe);
    if (!keys.contains(key)) continue;
    const bool is_none = key == "ffn" && keys[key] == 0;
    model.base[std::string(spelling.config)] = is_none ? json(1) : keys[key];
    if (!is_none) model.changes.erase(key);
  }
  for (const char* key : {"vocab_size", "tied", "dropout", "attention_dropout"}) model.changes.erase(key);
  // Where a family's config has no length, only a table of positions needs one.
  if (keys.value("positions", "") != "learned") model.changes.erase("max_length");
  return model;
}

}  // namespace grille
