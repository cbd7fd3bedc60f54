#include "model/adapter.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/fail.h"
#include "io/checkpoint/safetensors.h"
#include "io/digest.h"
#include "io/json_file.h"
#include "kernels/product.h"
#include "model/config_reader.h"

namespace grille {
namespace {

constexpr std::string_view peft_prefix = "base_model.model.";
constexpr std::string_view down_name = ".lora_A.weight";
constexpr std::string_view up_name = ".lora_B.weight";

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

/// weight + scale * B A, in f32.
Tensor with_product(const Tensor& weight, bool transposed, Tensor a, Tensor b, float scale) {
  Tensor merged = weight.to_f32().clone();
  const kernels::Operand up{matrix_of(b)};
  const kernels::Operand down{matrix_of(a)};
  const Matrix out = matrix_of(merged);
  kernels::product(
      {transposed ? down.flipped() : up, transposed ? up.flipped() : down, out, out, nullptr, scale});
  return merged;
}

/// Those that have LoRA matrices.
std::set<std::string> modules_of(const io::TensorMap& tensors) {
  std::set<std::string> modules;
  for (const auto& [name, tensor] : tensors) {
    if (name.ends_with(down_name)) modules.insert(name.substr(0, name.size() - down_name.size()));
  }
  return modules;
}

bool is_transposed(const TensorNames& names, std::string_view module) {
  const auto is_module = [&](std::string_view name) { return module.ends_with(name); };
  return names.transposed ||
         (names.qkv_transposed &&
          std::ranges::any_of(std::array{names.query, names.key, names.value}, is_module));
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

void merge_lora(io::TensorMap& tensors, const TensorNames& names, const Lora& lora) {
  for (const std::string& module : modules_of(tensors)) {
    Tensor& base = tensors[module + ".weight"];
    base = with_product(base, is_transposed(names, module),
                        tensors.extract(module + std::string(down_name)).mapped(),
                        tensors.extract(module + std::string(up_name)).mapped(),
                        static_cast<float>(lora.alpha / static_cast<double>(lora.rank)));
  }
}

void write_adapter(const std::filesystem::path& folder, const Adapter& adapter) {
  using nlohmann::json;
  io::TensorMap tensors;
  for (const auto& [name, tensor] : adapter.tensors) tensors[std::string(peft_prefix) + name] = tensor;
  io::write_safetensors(folder / "adapter_model.safetensors", tensors, adapter.fingerprint);
  const bool classifies = !adapter.labels.is_null();
  if (classifies) io::write_json(folder / "labels.json", adapter.labels);
  std::error_code ignored;
  const bool is_local = std::filesystem::exists(adapter.base, ignored);
  const std::string base = is_local ? std::filesystem::canonical(adapter.base).string() : adapter.base;
  const size_t at = is_local ? std::string::npos : base.find('@');
  io::write_json(folder / "adapter_config.json",
                 {{"peft_type", "LORA"},
                  {"task_type", classifies ? "SEQ_CLS" : "CAUSAL_LM"},
                  {"base_model_name_or_path", base.substr(0, at)},
                  {"revision", at == std::string::npos ? json() : json(base.substr(at + 1))},
                  {"r", adapter.lora.rank},
                  {"lora_alpha", adapter.lora.alpha},
                  {"lora_dropout", 0.0},
                  {"bias", "none"},
                  {"fan_in_fan_out", adapter.transposed},
                  {"target_modules", modules_of(adapter.tensors)},
                  {"modules_to_save", classifies ? json{"score"} : json()},
                  {"inference_mode", true}});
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
  const TensorNames& names = *architecture_of(model).names;
  io::TensorMap& own = model.weights.tensors;
  const std::filesystem::path path = files.require("adapter_model.safetensors");
  const io::Weights adapter = io::read_safetensors(path);
  if (!adapter.unsupported.empty())
    fail("{}: the tensor {} is not f32, f16 or bf16.", path.string(), adapter.unsupported.begin()->first);

  if (const std::string mark = io::read_safetensors_note(path);
      !mark.empty() && mark != fingerprint_of(model.weights))
    fail("{}: its base model {} has changed since the adapter was trained.", files.name(), config.base);
  model.base.erase("label_values");
  if (!config.classifies) {
    model.changes.erase("labels");
    own.erase("score.weight");
  }

  for (const auto& [name, tensor] : adapter.tensors) {
    const auto refuse = [&, &misfit = name] {
      fail("{}: the tensor {} does not fit {}.", path.string(), misfit, config.base);
    };
    if (!name.starts_with(peft_prefix)) refuse();
    if (config.classifies && name.substr(peft_prefix.size()) == "score.weight" && tensor.rank() == 2) {
      own["score.weight"] = tensor;
      model.changes["labels"] = ConfigReader::default_labels(tensor.extent(0));
      if (const std::optional<std::filesystem::path> file = files.find("labels.json")) {
        ConfigReader tables(*file);
        model.changes["labels"] = tables.labels();
        if (tables.has("label_values")) model.base["label_values"] = tables.texts("label_values");
      }
      continue;
    }
    if (!name.ends_with(down_name) && !name.ends_with(up_name)) refuse();
    const std::string module = name.substr(0, name.size() - down_name.size());
    const auto other =
        adapter.tensors.find(module + std::string(name.ends_with(down_name) ? up_name : down_name));
    const auto weight = own.find(module.substr(peft_prefix.size()) + ".weight");
    if (other == adapter.tensors.end() || weight == own.end() || weight->second.rank() != 2 ||
        module.ends_with("lm_head"))
      refuse();
    if (name.ends_with(up_name)) continue;
    const bool transposed = is_transposed(names, module);
    const Shape& shape = weight->second.shape();
    if (tensor.shape() != Shape{config.rank, shape[transposed ? 0 : 1]} ||
        other->second.shape() != Shape{shape[transposed ? 1 : 0], config.rank})
      refuse();
    weight->second =
        with_product(weight->second, transposed, tensor.to_f32(), other->second.to_f32(), config.scale);
  }
  if (config.classifies && !own.contains("score.weight"))
    fail("{}: a SEQ_CLS adapter needs its score.weight.", path.string());
  if (config.classifies) own.erase("lm_head.weight");
  return model;
}

}  // namespace grille
