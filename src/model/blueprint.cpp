#include "model/blueprint.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "io/checkpoint/safetensors.h"
#include "kernels/attention.h"
#include "model/families.h"

namespace grille {
namespace {

Architecture read_family(ConfigReader& options) {
  const std::string type = options.text("model_type");
  std::string known;
  for (const Family& family : families()) {
    if (family.model_type == type) return family.read(options, type);
    known.append(known.empty() ? "" : ", ").append(family.model_type);
  }
  options.refuse("model_type", "The families are " + known + ".");
}

void read_common_options(ConfigReader& options, const Architecture& model) {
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

void read_config(const io::ModelFiles& files, Blueprint& model) {
  ConfigReader options(files.require("config.json"));
  model.config_file = options.file();
  model.base = options.whole();
  model.is_adapter_base = options.text("model_type") != "grille";
  const std::vector<std::string> classes = options.texts("architectures");
  if (!model.is_adapter_base) {
    if (options.count("format") > model_format)
      options.refuse("format", "A later version of grille wrote it.");
    model.base = options.section("base").whole();
    model.changes = options.section("changes").whole();
    options.finish_strictly();
  } else if (classes.size() == 1 && classes[0].ends_with("ForSequenceClassification") &&
             read_family(options).config.predicts == Predicts::next_token) {
    model.changes["labels"] = options.labels();
    if (options.text("problem_type", "single_label_classification") != "single_label_classification")
      options.refuse("problem_type");
    for (const char* key : {"architectures", "id2label", "label2id"}) model.base.erase(key);
  }
  model.stop_tokens = ConfigReader(model.base, model.config_file).tokens("eos_token_id");
  if (const auto path = files.find("generation_config.json")) {
    std::vector<Token> own = ConfigReader(*path).tokens("eos_token_id");
    if (!own.empty()) model.stop_tokens = std::move(own);
  }
}

// A checkpoint of the model without its head leaves out the root.
template <class Map>
void add_root(Map& tensors, std::string_view root) {
  Map rooted;
  for (auto& [name, tensor] : tensors)
    rooted[name.starts_with("lm_head.") ? name : std::string(root) + name] = std::move(tensor);
  tensors = std::move(rooted);
}

}  // namespace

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
}

Architecture architecture_of(const Blueprint& blueprint, const Observer& observer) {
  ConfigReader options(blueprint.base, blueprint.config_file);
  Architecture model = read_family(options);
  read_common_options(options, model);
  options.finish(observer);
  ConfigReader changes(blueprint.changes, blueprint.config_file);
  apply_changes(model, changes);
  model.config.stop_tokens = blueprint.stop_tokens;
  return model;
}

Blueprint read_blueprint(const std::string& source, const Observer& observer) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(source, ignored)) {
    if (source.ends_with(".safetensors") || source.ends_with(".json"))
      fail("{}: this is one part of a model. Name the folder that holds it and config.json.", source);
    return read_llama2c_blueprint(source);
  }
  const io::ModelFiles files(source, observer);
  if (!files.find("config.json") && files.find("adapter_config.json"))
    return read_adapter_blueprint(files, observer);
  Blueprint model{.source = files.name()};
  read_config(files, model);
  const Architecture architecture = architecture_of(model, observer);
  const TensorNames& names = *architecture.names;
  if (files.find("adapter_config.json"))
    fail("{}: it holds both a model and an adapter_config.json. Keep the adapter in a folder of its own.",
         files.name());
  model.weights =
      model.is_adapter_base ? io::read_weights(files) : io::read_safetensors(files.require(own_weights_file));
  if (model.weights.tensors.contains(fmt::format("{}.weight", names.token_embedding))) {
    add_root(model.weights.tensors, names.root);
    add_root(model.weights.unsupported, names.root);
  }
  if (names.from_stored != nullptr) names.from_stored(model.weights.tensors, architecture.config);
  return model;
}

}  // namespace grille
