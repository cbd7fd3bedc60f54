// Merges what PEFT saved into its base model, so that the sum computes what PEFT's model does.

#include <algorithm>
#include <cmath>

#include "model/adapters/adapter.h"
#include "model/adapters/adapter_config.h"
#include "model/loading/config_options.h"
#include "model/loading/weight_reader.h"
#include "offered/io/message.h"
#include "offered/io/weight_files.h"

namespace grille {
namespace {

/// What an adapter adds to one module.
struct LoraParts {
  Tensor down;
  Tensor up;
  Tensor embedding_down;
  Tensor embedding_up;
  Tensor bias;
  Tensor magnitudes;
};

constexpr std::pair<std::string_view, Tensor LoraParts::*> lora_endings[] = {
    {".lora_A.weight", &LoraParts::down},
    {".lora_B.weight", &LoraParts::up},
    {".lora_embedding_A", &LoraParts::embedding_down},
    {".lora_embedding_B", &LoraParts::embedding_up},
    {".lora_B.bias", &LoraParts::bias},
    {".lora_magnitude_vector", &LoraParts::magnitudes}};

/// Removes one of PEFT's wrappers from a tensor's name, and says whether it was there.
bool unwrap(std::string& name, std::string_view wrapper) {
  const size_t at = name.find(fmt::format(".{}.", wrapper));
  if (at != std::string::npos) name.erase(at, wrapper.size() + 1);
  return at != std::string::npos;
}

/// DoRA gives the weights of each output a length of their own.
void set_lengths(Tensor& weight, bool transposed, std::span<const float> lengths) {
  const std::span<float> values = weight.floats();
  const auto columns = static_cast<size_t>(weight.extent(1));
  const auto output_of = [&](size_t index) { return transposed ? index % columns : index / columns; };
  std::vector<double> factors(lengths.size());
  for (size_t index = 0; index < values.size(); ++index)
    factors[output_of(index)] += double{values[index]} * values[index];
  for (size_t output = 0; output < factors.size(); ++output)
    factors[output] = lengths[output] / std::sqrt(factors[output]);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = static_cast<float>(values[index] * factors[output_of(index)]);
}

class AdapterMerger {
 public:
  AdapterMerger(Blueprint& model, const AdapterConfig& config, std::filesystem::path file)
      : model_(model),
        own_(model.weights.tensors),
        config_(config),
        file_(std::move(file)),
        base_(architecture_of(model)),
        names_(*base_.names),
        table_(fmt::format("{}{}.weight", names_.root, names_.token_embedding)),
        head_(fmt::format("{}.weight", names_.head.output)) {}

  void merge(const io::TensorMap& tensors) {
    for (const auto& [name, tensor] : tensors) sort_in(name, tensor);
    if (base_.head.tied && (touches(table_) || touches(head_))) part_tied_tensors();
    for (io::TensorMap* whole : {&replaced_, &copied_}) {
      if (names_.from_stored != nullptr) names_.from_stored(*whole, base_.config);
    }
    for (const auto& [name, tensor] : replaced_) replace_in_base(name, tensor);
    for (const auto& [module, rows] : token_rows_) replace_token_rows(module, rows);
    for (const auto& [name, tensor] : copied_) replace(name, tensor);
    if (config_.classifies) own_.erase(head_);
    fit_vocabulary();
    for (const auto& [module, parts] : loras_) add_lora(module, parts);
  }

 private:
  [[noreturn]] void refuse(std::string_view name, std::string_view cause) const {
    io::fail_in(file_, "{} does not fit {}: {}.", name, config_.base, cause);
  }

  void sort_in(const std::string& stored, const Tensor& tensor) {
    if (!stored.starts_with(peft_prefix)) refuse(stored, "PEFT gives no tensor such a name");
    std::string name = stored.substr(peft_prefix.size());
    for (const auto& [ending, part] : lora_endings) {
      if (!name.ends_with(ending)) continue;
      loras_[name.substr(0, name.size() - ending.size())].*part = tensor.to_f32();
      return;
    }
    unwrap(name, "token_adapter");
    unwrap(name, "base_layer");
    const bool is_original = unwrap(name, "original_module");
    const bool is_copy = unwrap(name, "modules_to_save") || (!is_original && config_.copies(name));
    if (name.ends_with(".trainable_tokens_delta")) {
      token_rows_[name.substr(0, name.rfind('.'))] = tensor.to_f32();
    } else {
      (is_copy ? copied_ : replaced_)[name] = tensor;
    }
  }

  bool touches(const std::string& weight) const {
    const std::string module = weight.substr(0, weight.rfind('.'));
    return replaced_.contains(weight) || copied_.contains(weight) || loras_.contains(module) ||
           token_rows_.contains(module);
  }

  // PEFT adapts the embedding and a head that is tied to it each alone. If they end up equal, they are tied
  // again when the model is assembled.
  void part_tied_tensors() {
    if (own_.contains(table_)) own_.emplace(head_, own_.at(table_));
    if (own_.contains(head_)) own_.emplace(table_, own_.at(head_));
    is_shared_ = are_twins(own_, table_, head_);
  }

  bool has_a_row_for_each_token(const std::string& name) const {
    return name == table_ || name == head_ || name == names_.head.bias;
  }

  void replace(const std::string& name, const Tensor& tensor) {
    if (config_.classifies && name == "score.weight" && tensor.rank() == 2) {
      if (tensor.extent(0) < 2) refuse(name, "a classifier has two labels or more");
      model_.changes["labels"] = default_labels(tensor.extent(0));
      own_[name] = tensor;
      return;
    }
    Shape shape = existing(name).shape();
    if (has_a_row_for_each_token(name) && tensor.rank() > 0 && !shape.empty()) {
      shape[0] = tensor.extent(0);
      vocabulary_ = shape[0];
    }
    check_shape(name, tensor, shape);
    own_[name] = tensor;
  }

  void replace_in_base(const std::string& name, const Tensor& tensor) {
    replace(name, tensor);
    if (is_shared_ && (name == table_ || name == head_)) own_[table_] = own_[head_] = tensor;
  }

  // Despite their name, PEFT's deltas are whole rows.
  void replace_token_rows(const std::string& module, const Tensor& rows) {
    const std::string name = module + ".weight";
    const std::vector<Token> tokens = config_.trained_tokens(module);
    if (tokens.empty() && is_shared_ && name == head_) return;  // they repeat the embedding's
    Tensor table = matrix(name).to_f32().clone();
    check_shape(module + ".trainable_tokens_delta", rows, {std::ssize(tokens), table.extent(1)});
    for (int64_t row = 0; row < rows.extent(0); ++row) {
      if (tokens[row] < 0 || tokens[row] >= table.extent(0))
        refuse("trainable_token_indices", fmt::format("it has no token {}", tokens[row]));
      std::ranges::copy(rows.floats().subspan(row * rows.extent(1), rows.extent(1)),
                        table.floats().begin() + tokens[row] * rows.extent(1));
    }
    replace_in_base(name, table);
  }

  // As resize_token_embeddings does, except that no new row can be made up.
  void fit_vocabulary() {
    if (!vocabulary_ || *vocabulary_ == base_.config.vocab_size) return;
    model_.base["vocab_size"] = *vocabulary_;
    for (auto& [name, tensor] : own_) {
      if (!has_a_row_for_each_token(name) || tensor.rank() == 0) continue;
      if (tensor.extent(0) < *vocabulary_) {
        refuse(fmt::format("a vocabulary of {}", *vocabulary_),
               fmt::format("the adapter lacks the new rows of {}. List its module in modules_to_save", name));
      }
      tensor = tensor.rows(0, *vocabulary_);
    }
  }

  void add_lora(const std::string& module, const LoraParts& parts) {
    const Tensor& weight = matrix(module + ".weight");
    const bool embeds = parts.embedding_down.defined();
    const bool transposed = embeds || is_transposed(names_, module);
    const int64_t inputs = weight.extent(transposed ? 0 : 1);
    const int64_t outputs = weight.extent(transposed ? 1 : 0);
    const Tensor& down = embeds ? parts.embedding_down : parts.down;
    const Tensor& up = embeds ? parts.embedding_up : parts.up;
    const int64_t rank = config_.rank_of(module);
    const float scale = config_.scale_of(module);
    check_shape(module + ".lora_A", down, {rank, inputs});
    check_shape(module + ".lora_B", up, {outputs, rank});
    Tensor merged = with_product(weight, transposed, down, up, scale);
    if (parts.magnitudes.defined() && !config_.has_magnitudes)
      refuse(module + ".lora_magnitude_vector", "use_dora is not set");
    if (config_.has_magnitudes) {
      check_shape(module + ".lora_magnitude_vector", parts.magnitudes, {outputs});
      set_lengths(merged, transposed, parts.magnitudes.floats());
    }
    own_[module + ".weight"] = merged;
    if (!parts.bias.defined()) return;
    if (!own_.contains(module + ".bias")) refuse("lora_bias", module + " has no bias to add it to");
    Tensor bias = own_.at(module + ".bias").to_f32().clone();
    check_shape(module + ".lora_B.bias", parts.bias, bias.shape());
    std::ranges::transform(bias.floats(), parts.bias.floats(), bias.floats().begin(),
                           [&](float own, float added) { return own + scale * added; });
    own_[module + ".bias"] = bias;
  }

  const Tensor& existing(const std::string& name) const {
    if (!own_.contains(name)) refuse(name, "that model has no such tensor");
    return own_.at(name);
  }

  const Tensor& matrix(const std::string& name) const {
    if (existing(name).rank() != 2) refuse(name, "it is no matrix there");
    return own_.at(name);
  }

  void check_shape(const std::string& name, const Tensor& tensor, const Shape& shape) const {
    if (!tensor.defined()) io::fail_in(file_, "it lacks {}.", name);
    if (tensor.shape() != shape)
      refuse(name, fmt::format("it is {} but must be {}", to_string(tensor.shape()), to_string(shape)));
  }

  Blueprint& model_;
  io::TensorMap& own_;
  const AdapterConfig& config_;
  std::filesystem::path file_;
  Architecture base_;
  const TensorNames& names_;
  std::string table_;
  std::string head_;
  bool is_shared_ = false;  // those two are one tensor in the base
  std::optional<int64_t> vocabulary_;

  io::TensorMap replaced_;    // tensors of the base that were trained or resized
  io::TensorMap token_rows_;  // by module
  io::TensorMap copied_;      // those of modules_to_save
  std::map<std::string, LoraParts> loras_;
};

struct AdapterWeights {
  std::filesystem::path file;
  io::TensorMap tensors;
  std::string fingerprint;  // of the base, if grille wrote the file
};

AdapterWeights read_adapter_weights(const io::ModelFiles& files) {
  const std::optional<std::filesystem::path> safe = files.find("adapter_model.safetensors");
  const std::optional<std::filesystem::path> path = safe ? safe : files.find("adapter_model.bin");
  if (!path) io::fail_in(files.name(), "found no adapter_model.safetensors or adapter_model.bin");
  io::Weights weights = safe ? io::read_safetensors(*path) : io::read_torch_state(*path);
  if (!weights.unsupported.empty())
    io::fail_in(*path, "the tensor {} is not f32, f16 or bf16.", weights.unsupported.begin()->first);
  if (weights.tensors.empty()) io::fail_in(*path, "it holds no tensors");
  return {*path, std::move(weights.tensors), safe ? io::read_safetensors_note(*path) : ""};
}

Blueprint read_base(const io::ModelFiles& files, const std::string& base, const Observer& observer) try {
  if (!is_regular_file(io::quiet_status(base))) io::ModelFiles(base, observer).require("config.json");
  return read_blueprint(base, observer);
} catch (const Error& error) {
  fail("{}: cannot load the base model of its adapter_config.json. {}", files.name(), error.message());
}

void read_labels(const io::ModelFiles& files, bool is_grilles, Blueprint& model) {
  const std::optional<std::filesystem::path> file = files.find("labels.json");
  if (!file) return;
  const io::KeyReader tables(*file);
  model.changes["labels"] = labels_of(tables);
  if (tables["label_values"].is_given())
    model.base["label_values"] = tables["label_values"].list<std::string>();
  model.skips_pads = tables[skips_pads_key].flag(!is_grilles);
}

}  // namespace

Blueprint read_adapter_blueprint(const io::ModelFiles& files, const std::string& base,
                                 const Observer& observer) {
  AdapterConfig config(files.require("adapter_config.json"));
  if (!base.empty()) config.base = base;
  if (config.base.empty())
    io::fail_in(files.name(), "adapter_config.json names no base model. Set its base_model_name_or_path.");
  const AdapterWeights adapter = read_adapter_weights(files);
  Blueprint model = read_base(files, config.base, observer);
  if (!adapter.fingerprint.empty() && adapter.fingerprint != fingerprint_of(model.weights))
    fail("{}: its base model {} has changed since the adapter was trained.", files.name(), config.base);
  model.source = files.name();
  model.adapted = config.base;
  read_generation_config(files, model);
  model.is_adapter_base = false;
  model.skips_pads = true;
  model.base.erase("label_values");
  if (!config.classifies) {
    model.changes.erase("labels");
    model.weights.tensors.erase("score.weight");
  } else if (architecture_of(model).config.predicts != Predicts::next_token) {
    io::fail_in(files.name(), "task_type = \"SEQ_CLS\" is implemented only on causal models.");
  }
  AdapterMerger(model, config, adapter.file).merge(adapter.tensors);
  if (!config.classifies) return model;
  if (!model.weights.tensors.contains("score.weight"))
    io::fail_in(adapter.file, "a SEQ_CLS adapter needs its score.weight.");
  read_labels(files, !adapter.fingerprint.empty(), model);
  return model;
}

}  // namespace grille
