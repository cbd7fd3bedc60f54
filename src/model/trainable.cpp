#include "offered/model/trainable.h"

#include "grille/core/limits.h"
#include "model/adapters/adapter.h"
#include "model/network.h"
#include "offered/core/fail.h"
#include "offered/io/json_file.h"
#include "offered/io/strings.h"
#include "offered/io/weight_files.h"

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
  auto rows = static_cast<double>(config.vocab_size);
  for (const LayerSpec& layer : model.layers)
    rows += static_cast<double>((config.heads * (layer.attention.has_output ? 2 : 1) + 2 * config.kv_heads) *
                                    config.head_dim +
                                (layer.feed_forward.gated ? 3 : 2) * config.ffn);
  return rows * static_cast<double>(config.width);
}

json stop_tokens_of(const Blueprint& blueprint) {
  const std::vector<Token>& stops = blueprint.stop_tokens;
  return stops.empty() ? json() : stops.size() == 1 ? json(stops[0]) : json(stops);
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
  // A weight that learns has a gradient and two moments. One that LoRA freezes may have 16 bits.
  check_fits(least_parameters(architecture_of(blueprint_)) * (lora_ ? 2 : 16), "training this model");
  drop_idle_changes(blueprint_);
  blueprint_.skips_pads = blueprint_.skips_pads && is_plain(architecture_of(blueprint_).config);
  WeightReader weights(std::move(blueprint_.weights), blueprint_.source, training);
  Architecture built = architecture_of(blueprint_);
  built.config.precision = training.precision;
  network_ = std::make_shared<Network>(std::move(built), weights);
  all_ = weights.all();
  learning_ = weights.learning();
}

const ModelConfig& TrainableModel::config() const {
  return network_->spec.config;
}

int64_t TrainableModel::visible_pairs() const {
  return network_->visible_pairs;
}

Weight TrainableModel::prefix_tokens() const {
  return network_->embedding.prefix ? network_->embedding.prefix->weights()[0] : nullptr;
}

Value TrainableModel::states(Tape& tape, std::span<const Sequence> batch, const Dropout& dropout) const {
  return network_->head.transform(tape, forward(tape, *network_, batch, dropout));
}

Losses TrainableModel::losses(Tape& tape, const Value& states, std::span<const int32_t> targets,
                              float weight) const {
  if (config().problem != Problem::single_label)
    return output_losses(tape, states, *network_->head.output, targets, weight,
                         config().problem == Problem::regression);
  return cross_entropy(tape, states, *network_->head.output, targets, weight, network_->head.softcap);
}

// transformers' classifiers of causal models pool as `last` does.
bool TrainableModel::is_plain(const ModelConfig& config) const {
  json others = blueprint_.changes;
  if (config.has_family_head || config.predicts == Predicts::next_token) {
    for (const char* key : {"labels", "problem", "family_head"}) others.erase(key);
  }
  if (config.has_family_head) others.erase("pooling");
  return others.empty();
}

void TrainableModel::read_pads() {
  blueprint_.skips_pads = false;
  network_->spec.config.skipped_pad.reset();
}

json TrainableModel::config_json() const {
  json base = blueprint_.base;
  for (const char* key : {"torch_dtype", "transformers_version", "_name_or_path"}) base.erase(key);
  base["eos_token_id"] = stop_tokens_of(blueprint_);
  base["tie_word_embeddings"] = network_->spec.head.tied;
  base["dtype"] = "float32";
  if (!is_plain())
    return {
        {"model_type", "grille"}, {"format", model_format}, {"base", base}, {"changes", blueprint_.changes}};
  const std::vector<std::string>& labels = config().labels;
  const auto& [prefix, language_model, infix] = network_->spec.classes;
  base["architectures"] = {labels.empty()
                               ? fmt::format("{}{}", prefix, language_model)
                               : fmt::format("{}{}For{}Classification", prefix, infix,
                                             config().pooling == Pooling::none ? "Token" : "Sequence")};
  if (!labels.empty()) base.update(label_tables(config()));
  if (config().problem != Problem::single_label)
    base["problem_type"] = io::split(problem_types, ' ')[static_cast<size_t>(config().problem)];
  return base;
}

io::TensorMap TrainableModel::merged_tensors() const {
  io::TensorMap tensors;
  for (const Weight& weight : all_) tensors[weight->name] = weight->value.to_f32();
  if (lora_) merge_lora(tensors, *network_->spec.names, *lora_);
  if (network_->spec.names->to_stored != nullptr) network_->spec.names->to_stored(tensors, config());
  return tensors;
}

void TrainableModel::save_adapter(const std::filesystem::path& folder) const {
  Adapter adapter{blueprint_.source, base_fingerprint_, *lora_, network_->spec.names->transposed,
                  label_tables(config())};
  if (!adapter.labels.is_null()) adapter.labels[skips_pads_key] = blueprint_.skips_pads;
  for (const Weight& weight : learning_) adapter.tensors[weight->name] = weight->value;
  write_adapter(folder, adapter);
}

// The config comes last, so a folder that has one is whole.
void TrainableModel::save(const std::filesystem::path& folder) const {
  if (json generation = blueprint_.generation_config; generation.is_object()) {
    if (const json stops = stop_tokens_of(blueprint_); !stops.is_null()) generation["eos_token_id"] = stops;
    io::write_json(folder / "generation_config.json", generation);
  }
  if (lora_ && is_plain() && blueprint_.is_adapter_base && config().predicts == Predicts::next_token &&
      config().problem == Problem::single_label)
    return save_adapter(folder);
  io::write_safetensors(folder / (is_plain() ? "model.safetensors" : own_weights_file), merged_tensors());
  json stored = config_json();
  if (is_plain() && !config().labels.empty() && !config().has_family_head) {
    stored[skips_pads_key] = true;
    // Without a pad token, transformers too reads the very last.
    if (!blueprint_.skips_pads) stored["pad_token_id"] = nullptr;
  }
  io::write_json(folder / "config.json", stored);
}

}  // namespace grille
