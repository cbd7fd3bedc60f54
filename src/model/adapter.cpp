#include <cmath>

#include "core/fail.h"
#include "io/checkpoint/safetensors.h"
#include "io/digest.h"
#include "kernels/product.h"
#include "model/blueprint.h"
#include "model/config_reader.h"

namespace grille {
namespace {

struct AdapterConfig {
  std::string base;
  int64_t rank = 0;
  float scale = 0;
  bool classifies = false;
};

AdapterConfig read_adapter_config(const std::filesystem::path& path) {
  ConfigReader options(path);
  if (options.text("peft_type") != "LORA") options.refuse("peft_type", "Only LORA is.");
  if (options.text("bias", "none") != "none") options.refuse("bias");
  const std::string task = options.text("task_type", "CAUSAL_LM");
  if (task != "CAUSAL_LM" && task != "SEQ_CLS") options.refuse("task_type");
  // Other ways to start, such as PiSSA, also change the base model.
  const nlohmann::json start = options.whole().value("init_lora_weights", nlohmann::json());
  if (start.is_string() && start != "gaussian") options.refuse("init_lora_weights");
  AdapterConfig config{options.text("base_model_name_or_path"), options.count("r", 8), 0, task == "SEQ_CLS"};
  if (const std::string revision = options.text("revision", ""); !revision.empty())
    config.base += "@" + revision;
  const auto rank = static_cast<double>(config.rank);
  config.scale = static_cast<float>(options.number("lora_alpha", 8) /
                                    (options.flag("use_rslora", false) ? std::sqrt(rank) : rank));
  // The tensors show which modules there are, and how they lie.
  options.pass_over({"target_modules", "exclude_modules", "layers_to_transform", "layers_pattern",
                     "modules_to_save", "fan_in_fan_out", "init_lora_weights", "inference_mode",
                     "lora_dropout", "peft_version", "auto_mapping", "megatron_core", "qalora_group_size"});
  options.finish_strictly();
  return config;
}

}  // namespace

std::string fingerprint_of(const io::Weights& weights) {
  std::string sample;
  for (const auto& [name, tensor] : weights.tensors) {
    if (name.ends_with("score.weight") || name == "lm_head.weight" || tensor.rank() != 2) continue;
    std::vector<float> first(std::min<int64_t>(tensor.size(), 256));
    widen(tensor.dtype(), tensor.bytes().data(), first);
    sample.append(name).append(reinterpret_cast<const char*>(first.data()), first.size() * sizeof(float));
  }
  return io::sha256(sample);
}

Tensor merge_lora(const Tensor& weight, bool transposed, Tensor a, Tensor b, float scale) {
  Tensor merged = weight.to_f32().clone();
  const kernels::Operand up{matrix_of(b)};
  const kernels::Operand down{matrix_of(a)};
  const Matrix out = matrix_of(merged);
  kernels::product(
      {transposed ? down.flipped() : up, transposed ? up.flipped() : down, out, out, nullptr, scale});
  return merged;
}

Blueprint read_adapter_blueprint(const io::ModelFiles& files, const Observer& observer) {
  const AdapterConfig config = read_adapter_config(files.require("adapter_config.json"));
  Blueprint model;
  try {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(config.base, ignored))
      io::ModelFiles(config.base, observer).require("config.json");
    model = read_blueprint(config.base, observer);
  } catch (const Error& error) {
    fail("{}: cannot load the base model that adapter_config.json names. {}", files.name(), error.what());
  }
  model.source = files.name();
  model.is_adapter_base = false;
  const bool transposed = architecture_of(model).names->transposed;
  io::TensorMap& own = model.weights.tensors;
  const std::filesystem::path path = files.require("adapter_model.safetensors");
  const io::Weights adapter = io::read_safetensors(path);
  if (!adapter.unsupported.empty())
    fail("{}: the tensor {} is not f32, f16 or bf16.", path.string(), adapter.unsupported.begin()->first);

  if (const std::string mark = io::read_safetensors_note(path);
      !mark.empty() && mark != fingerprint_of(model.weights))
    fail("{}: its base model {} has changed since the adapter was trained.", files.name(), config.base);
  if (!config.classifies) {
    model.changes.erase("labels");
    own.erase("score.weight");
  }

  constexpr std::string_view prefix = "base_model.model.";
  constexpr std::string_view down = "lora_A.weight";
  constexpr std::string_view up = "lora_B.weight";
  for (const auto& [name, tensor] : adapter.tensors) {
    const auto refuse = [&, &misfit = name] {
      fail("{}: the tensor {} does not fit {}.", path.string(), misfit, config.base);
    };
    if (!name.starts_with(prefix)) refuse();
    if (config.classifies && name.substr(prefix.size()) == "score.weight" && tensor.rank() == 2) {
      own["score.weight"] = tensor;
      const std::optional<std::filesystem::path> labels = files.find("labels.json");
      model.changes["labels"] =
          labels ? ConfigReader(*labels).labels() : ConfigReader::default_labels(tensor.extent(0));
      continue;
    }
    if (!name.ends_with(down) && !name.ends_with(up)) refuse();
    const std::string module = name.substr(0, name.size() - down.size());
    const auto other = adapter.tensors.find(module + std::string(name.ends_with(down) ? up : down));
    const auto weight = own.find(module.substr(prefix.size()) + "weight");
    if (other == adapter.tensors.end() || weight == own.end() || weight->second.rank() != 2 ||
        module.ends_with("lm_head."))
      refuse();
    if (name.ends_with(up)) continue;
    const Shape& shape = weight->second.shape();
    if (tensor.shape() != Shape{config.rank, shape[transposed ? 0 : 1]} ||
        other->second.shape() != Shape{shape[transposed ? 1 : 0], config.rank})
      refuse();
    weight->second =
        merge_lora(weight->second, transposed, tensor.to_f32(), other->second.to_f32(), config.scale);
  }
  if (config.classifies && !own.contains("score.weight"))
    fail("{}: a SEQ_CLS adapter needs its score.weight.", path.string());
  if (config.classifies) own.erase("lm_head.weight");
  return model;
}

}  // namespace grille
