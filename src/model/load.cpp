#include <algorithm>
#include <array>

#include "core/fail.h"
#include "kernels/attention.h"
#include "model/families.h"

namespace grille {
namespace {

struct Family {
  std::string_view model_type;
  ReadWeights (*read)(ConfigReader&, const std::string&);
};

constexpr std::array families = {
    Family{"llama", read_llama}, Family{"mistral", read_llama}, Family{"qwen2", read_llama},
    Family{"qwen3", read_llama}, Family{"gpt2", read_gpt2},
};

ReadWeights read_family(ConfigReader& options) {
  const std::string type = options.text("model_type");
  std::string known;
  for (const Family& family : families) {
    if (family.model_type == type) return family.read(options, type);
    known.append(known.empty() ? "" : ", ").append(family.model_type);
  }
  options.refuse("model_type", "The families are " + known + ".");
}

void read_common_options(ConfigReader& options) {
  for (const std::string& name : options.texts("architectures")) {
    constexpr std::array bare = {"LlamaModel", "MistralModel", "Qwen2Model",
                                 "Qwen3Model", "GPT2Model",    "GPT2LMHeadModel"};
    if (!name.ends_with("ForCausalLM") && std::ranges::find(bare, name) == bare.end()) {
      options.refuse("architectures", "Only causal language models are.");
    }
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

Network load_from_files(const io::ModelFiles& files, const Observer& observer) {
  ConfigReader options(files.require("config.json"));
  const ReadWeights read_weights = read_family(options);
  read_common_options(options);
  std::vector<Token> stop_tokens = options.tokens("eos_token_id");
  options.finish(observer);
  if (const auto path = files.find("generation_config.json")) {
    std::vector<Token> own = ConfigReader(*path).tokens("eos_token_id");
    if (!own.empty()) stop_tokens = std::move(own);
  }
  if (files.find("adapter_config.json")) {
    fail(
        "{}: adapter_config.json describes an adapter, and those are not implemented. Merge it into the "
        "weights.",
        files.name());
  }

  WeightReader weights(io::read_weights(files), files.name());
  Network network = read_weights(weights);
  weights.finish();
  network.config.stop_tokens = std::move(stop_tokens);
  return network;
}

}  // namespace

void check_sizes(const ModelConfig& config, const std::string& file) {
  constexpr int64_t most =
      1 << 16;  // far above any model; sizes are multiplied, and lists made, before the weights are seen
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
  if (!config.learned_positions && config.head_dim % 2 != 0) {
    fail("{}: RoPE turns pairs, so head_dim must be even, not {}.", file, config.head_dim);
  }
}

Model Model::load(const std::string& source, const Observer& observer) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(source, ignored)) {
    return Model(std::make_shared<Network>(load_from_files(io::ModelFiles(source, observer), observer)));
  }
  if (source.ends_with(".safetensors") || source.ends_with(".json")) {
    fail("{}: this is one part of a model. Name the folder that holds it and config.json.", source);
  }
  return Model(std::make_shared<Network>(load_llama2c(source)));
}

}  // namespace grille
