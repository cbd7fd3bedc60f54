#include "model/adapters/adapter.h"

#include <algorithm>
#include <array>
#include <set>

#include "grille/ops/tape.h"
#include "offered/io/digest.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "offered/io/weight_files.h"
#include "offered/kernels/product.h"

namespace grille {
namespace {

constexpr std::string_view down_name = ".lora_A.weight";
constexpr std::string_view up_name = ".lora_B.weight";

/// Those that have LoRA matrices.
std::set<std::string> modules_of(const io::TensorMap& tensors) {
  std::set<std::string> modules;
  for (const auto& [name, tensor] : tensors) {
    if (name.ends_with(down_name)) modules.insert(name.substr(0, name.size() - down_name.size()));
  }
  return modules;
}

}  // namespace

bool is_transposed(const TensorNames& names, std::string_view module) {
  const auto is_module = [&](std::string_view name) { return module.ends_with(name); };
  return module.starts_with(names.root) &&
         (names.transposed ||
          (names.qkv_transposed &&
           std::ranges::any_of(std::array{names.query, names.key, names.value}, is_module)));
}

Tensor with_product(const Tensor& weight, bool transposed, Tensor a, Tensor b, float scale) {
  Tensor merged = weight.to_f32().clone();
  const kernels::Operand up{matrix_of(b)};
  const kernels::Operand down{matrix_of(a)};
  const Matrix out = matrix_of(merged);
  kernels::product(
      {transposed ? down.flipped() : up, transposed ? up.flipped() : down, out, out, nullptr, scale});
  return merged;
}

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
                        tensors.extract(module + std::string(up_name)).mapped(), lora.scale());
  }
}

void write_adapter(const std::filesystem::path& folder, const Adapter& adapter) {
  using nlohmann::json;
  io::TensorMap tensors;
  for (const auto& [name, tensor] : adapter.tensors) tensors[std::string(peft_prefix) + name] = tensor;
  io::write_safetensors(folder / "adapter_model.safetensors", tensors, adapter.fingerprint);
  const bool classifies = !adapter.labels.is_null();
  if (classifies) io::write_json(folder / "labels.json", adapter.labels);
  const bool is_local = exists(io::quiet_status(adapter.base));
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

}  // namespace grille
