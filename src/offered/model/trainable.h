#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "grille/model/model.h"
#include "grille/ops/projection.h"
#include "offered/model/blueprint.h"

namespace grille {

struct Lora {
  int64_t rank = 0;
  double alpha = 0;
  std::vector<std::string> targets;  // the ends of modules' names; empty for all of a layer's projections

  float scale() const { return static_cast<float>(alpha / static_cast<double>(rank)); }
};

struct Training {
  bool from_scratch = false;
  uint64_t seed = 0;
  double init_std = 0.02;
  std::optional<Lora> lora;
  Precision precision = Precision::f32;
};

struct Dropout {
  double rate = 0;  // of the embeddings, and of each branch before it joins the residual
  double attention_rate = 0;
  std::span<const uint64_t> seeds;  // for each sequence, whose draws then do not depend on the batch
};

/// A model with weights that learn, and can be written back.
class TrainableModel {
 public:
  TrainableModel(Blueprint blueprint, const Training& training);

  const ModelConfig& config() const;
  /// As `Model::visible_pairs`.
  int64_t visible_pairs() const;
  Architecture architecture() const { return architecture_of(blueprint_); }
  /// Both are in the order in which a forward pass first reads them.
  const std::vector<Weight>& parameters() const { return all_; }
  const std::vector<Weight>& learning() const { return learning_; }
  /// Null if it has none.
  Weight prefix_tokens() const;

  /// `Model::hidden`, on a tape.
  Value states(Tape& tape, std::span<const Sequence> batch, const Dropout& dropout = {}) const;
  /// `cross_entropy` under its head, or for another `Problem` its `output_losses`.
  Losses losses(Tape& tape, const Value& states, std::span<const int32_t> targets, float weight = 1) const;

  /// Makes a head of labels read the last token even if that is a pad.
  void read_pads();

  nlohmann::json config_json() const;

  /// Writes what `Model::load` opens, each file atomically: a plain model as transformers would, its LoRA as
  /// PEFT would, and any other so that neither loads it.
  void save(const std::filesystem::path& folder) const;

 private:
  bool is_plain(const ModelConfig& config) const;
  bool is_plain() const { return is_plain(config()); }

  void save_adapter(const std::filesystem::path& folder) const;
  io::TensorMap merged_tensors() const;

  Blueprint blueprint_;
  std::string base_fingerprint_;
  std::optional<Lora> lora_;
  std::shared_ptr<Network> network_;
  std::vector<Weight> all_;
  std::vector<Weight> learning_;
};

}  // namespace grille
