#include "model/trainable.h"

#include "core/fail.h"
#include "grille/core/limits.h"
#include "io/checkpoint/safetensors.h"
#include "io/json_file.h"
#include "model/adapter.h"

namespace grille {
namespace {

using nlohmann::json;

// What only restates the family's own must not keep a model from transformers.
void drop_idle_changes(Blueprint& blueprint) {
  const Architecture wanted = architecture_of(blueprint);
  const json all = blueprint.changes;
  for (auto change = all.begin(); change != all.end(); ++change) {
    blueprint.changes.erase(change.key());
    try {
      if (architecture_of(blueprint) == wanted) continue;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another change needs this one
    }
    blueprint.changes[change.key()] = *change;
  }
}

/// Those of the embeddings and the layers' projections.
double least_parameters(const Architecture& model) {
  const ModelConfig& config = model.config;
  const auto rows = static_cast<double>(
      (config.heads * (model.attention_output ? 2 : 1) + 2 * config.kv_heads) * config.head_dim +
      (model.gated ? 3 : 2) * config.ffn);
  return (rows * static_cast<double>(config.layers) + static_cast<double>(config.vocab_size)) *
         static_cast<double>(config.width);
}

json label_tables(const ModelConfig& config) {
  const std::vector<std::string>& labels = config.labels;
  json tables;
  if (!config.label_values.empty()) tables["label_values"] = config.label_values;
  for (size_t index = 0; index < labels.size(); ++index) {
    tables["id2label"][std::to_string(index)] = labels[index];
    tables["label2id"][labels[index]] = index;
  }
  return tables;
}

}  // namespace

TrainableModel::TrainableModel(Blueprint blueprint, const Training& training)
    : blueprint_(std::move(blueprint)),
      base_fingerprint_(fingerprint_of(blueprint_.weights)),
      lora_(training.lora) {
  // A weight that learns has a gradient and two moments.
  check_fits(least_parameters(architecture_of(blueprint_)) * (lora_ ? 4 : 16), "training this model");
  drop_idle_changes(blueprint_);
  blueprint_.skips_pads = blueprint_.skips_pads && is_plain(architecture_of(blueprint_).config);
  WeightReader weights(std::move(blueprint_.weights), blueprint_.source, training);
  network_ = assemble(architecture_of(blueprint_), weights);
  all_ = weights.all();
  learning_ = weights.learning();
}

// transformers' classifiers of causal models pool as `last` does.
bool TrainableModel::is_plain(const ModelConfig& config) const {
  return blueprint_.changes.size() ==
         (config.predicts == Predicts::next_token ? blueprint_.changes.count("labels") : 0);
}

void TrainableModel::read_pads() {
  blueprint_.skips_pads = false;
  network_.config.skipped_pad.reset();
}

json TrainableModel::config_json() const {
  json base = blueprint_.base;
  for (const char* key : {"torch_dtype", "transformers_version", "_name_or_path"}) base.erase(key);
  const std::vector<Token>& stops = blueprint_.stop_tokens;
  base["eos_token_id"] = stops.empty() ? json() : stops.size() == 1 ? json(stops[0]) : json(stops);
  base["tie_word_embeddings"] = network_.tied;
  base["dtype"] = "float32";
  if (!is_plain())
    return {
        {"model_type", "grille"}, {"format", model_format}, {"base", base}, {"changes", blueprint_.changes}};
  const std::vector<std::string>& labels = network_.config.labels;
  const std::string_view kind = labels.empty() ? network_.class_suffix : "ForSequenceClassification";
  base["architectures"] = {fmt::format("{}{}", network_.class_prefix, kind)};
  if (!labels.empty()) base.update(label_tables(network_.config));
  return base;
}

io::TensorMap TrainableModel::merged_tensors() const {
  io::TensorMap tensors;
  for (const Weight& weight : all_) tensors[weight->name] = weight->value;
  if (lora_) merge_lora(tensors, *network_.names, *lora_);
  if (network_.names->to_stored != nullptr) network_.names->to_stored(tensors, network_.config);
  return tensors;
}

void TrainableModel::save_adapter(const std::filesystem::path& folder) const {
  Adapter adapter{blueprint_.source, base_fingerprint_, *lora_, network_.names->transposed,
                  label_tables(network_.config)};
  if (!adapter.labels.is_null()) adapter.labels[skips_pads_key] = blueprint_.skips_pads;
  for (const Weight& weight : learning_) adapter.tensors[weight->name] = weight->value;
  write_adapter(folder, adapter);
}

// The config comes last, so a folder that has one is whole.
void TrainableModel::save(const std::filesystem::path& folder) const {
  if (lora_ && is_plain() && blueprint_.is_adapter_base && network_.config.predicts == Predicts::next_token)
    return save_adapter(folder);
  io::write_safetensors(folder / (is_plain() ? "model.safetensors" : own_weights_file), merged_tensors());
  json config = config_json();
  if (is_plain() && !network_.config.labels.empty()) {
    config[skips_pads_key] = true;
    // Without a pad token, transformers too reads the very last.
    if (!blueprint_.skips_pads) config["pad_token_id"] = nullptr;
  }
  io::write_json(folder / "config.json", config);
}

}  // namespace grille
