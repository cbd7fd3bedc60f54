#pragma once

#include "model/blueprint.h"
#include "model/network.h"

/// LoRA adapters, as PEFT stores them.
namespace grille {

/// The base model with an adapter merged into it.
Blueprint read_adapter_blueprint(const io::ModelFiles& files, const Observer& observer);

struct Adapter {
  std::string base;         // a hub name or a path
  std::string fingerprint;  // of the base
  Lora lora;
  bool transposed = false;  // the base stores its matrices as [in, out]
  nlohmann::json labels;    // a head's id2label, label2id and label_values, or null
  io::TensorMap tensors;
};

void write_adapter(const std::filesystem::path& folder, const Adapter& adapter);

/// Tells one base model from another by the start of each matrix, heads aside.
std::string fingerprint_of(const io::Weights& weights);

/// Adds each pair of LoRA matrices among `tensors` to its weight, and removes the pair.
void merge_lora(io::TensorMap& tensors, const TensorNames& names, const Lora& lora);

}  // namespace grille
