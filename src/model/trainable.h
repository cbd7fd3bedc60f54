#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/blueprint.h"
#include "model/network.h"

namespace grille {

/// A model with f32 weights that can be written back.
class TrainableModel {
 public:
  TrainableModel(Blueprint blueprint, const Training& training);

  const Network& network() const { return network_; }
  Architecture architecture() const { return architecture_of(blueprint_); }
  /// Both are in the order in which a forward pass first reads them.
  const std::vector<Weight>& parameters() const { return all_; }
  const std::vector<Weight>& learning() const { return learning_; }

  /// Makes a head of labels read the last token even if that is a pad.
  void read_pads();

  nlohmann::json config_json() const;

  /// Writes what `Model::load` opens, each file atomically: a plain model as transformers would, its LoRA as
  /// PEFT would, and any other so that neither loads it.
  void save(const std::filesystem::path& folder) const;

 private:
  bool is_plain(const ModelConfig& config) const;
  bool is_plain() const { return is_plain(network_.config); }

  void save_adapter(const std::filesystem::path& folder) const;
  io::TensorMap merged_tensors() const;

  Blueprint blueprint_;
  std::string base_fingerprint_;
  std::optional<Lora> lora_;
  Network network_;
  std::vector<Weight> all_;
  std::vector<Weight> learning_;
};

}  // namespace grille
