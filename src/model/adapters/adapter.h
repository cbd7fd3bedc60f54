#pragma once

#include "model/families/tensor_names.h"
#include "offered/model/blueprint.h"
#include "offered/model/trainable.h"

/// LoRA adapters, as PEFT stores them.
namespace grille {

constexpr std::string_view peft_prefix = "base_model.model.";

/// The base model with an adapter merged into it. If `base` is empty, it is the one that the adapter names.
Blueprint read_adapter_blueprint(const io::ModelFiles& files, const std::string& base,
                                 const Observer& observer);

struct Adapter {
  std::string base;         // a hub name or a path
  std::string fingerprint;  // of the base
  Lora lora;
  bool transposed = false;  // the base stores its matrices as [in, out]
  nlohmann::json labels;    // a head's id2label, label2id, label_values and skips_pads, or null
  io::TensorMap tensors;
};

void write_adapter(const std::filesystem::path& folder, const Adapter& adapter);

/// Tells one base model from another by the start of each matrix, heads aside.
std::string fingerprint_of(const io::Weights& weights);

/// Whether the family stores this projection as [inputs, outputs].
bool is_transposed(const TensorNames& names, std::string_view module);

/// weight + scale * B A, in f32.
Tensor with_product(const Tensor& weight, bool transposed, Tensor a, Tensor b, float scale);

/// Adds each pair of LoRA matrices among `tensors` to its weight, and removes the pair.
void merge_lora(io::TensorMap& tensors, const TensorNames& names, const Lora& lora);

}  // namespace grille
