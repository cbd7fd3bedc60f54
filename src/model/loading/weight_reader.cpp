#include "model/loading/weight_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "grille/core/random.h"
#include "grille/core/threads.h"
#include "offered/core/fail.h"

namespace grille {
namespace {

// The values depend on the seed and the name alone, so two models start alike in all that they share.
Tensor initial_values(const std::string& name, const Shape& shape, double mean, double deviation,
                      uint64_t seed) {
  for (const char letter : name) seed = fold_in(seed, static_cast<uint8_t>(letter));
  Tensor tensor = Tensor::empty(shape);
  const std::span<float> values = tensor.floats();
  parallel_ranges(tensor.size(), 1 << 14, [&](int64_t begin, int64_t end) {
    Random random(fold_in(seed, begin));
    for (int64_t index = begin; index < end; ++index)
      values[index] = static_cast<float>(deviation == 0 ? mean : mean + deviation * random.normal());
  });
  return tensor;
}

bool is_target(const std::string& module, const std::string& target) {
  return module == target || module.ends_with("." + target);
}

}  // namespace

bool WeightReader::has(const std::string& name) const {
  return weights_.tensors.contains(name) || weights_.unsupported.contains(name);
}

bool are_twins(const io::TensorMap& tensors, const std::string& one, const std::string& other) {
  if (!tensors.contains(one) || !tensors.contains(other)) return false;
  const Tensor& first = tensors.at(one);
  const Tensor& second = tensors.at(other);
  return first.dtype() == second.dtype() && first.shape() == second.shape() &&
         std::memcmp(first.bytes().data(), second.bytes().data(), first.bytes().size()) == 0;
}

Tensor WeightReader::find(const std::string& name, const Shape& shape, const Start& start) {
  if (const auto other = weights_.unsupported.find(name); other != weights_.unsupported.end()) {
    fail("{}: the tensor {} is of type {}; only f32, f16 and bf16 are implemented.", source_, name,
         other->second);
  }
  auto entry = weights_.tensors.extract(name);
  if (entry.empty() && training_ && (training_->from_scratch || start.is_extra))
    return initial_values(name, shape, start.mean, start.deviation * training_->init_std, training_->seed);
  if (entry.empty()) fail("{}: the weights lack the tensor {}, which the config calls for.", source_, name);
  const Tensor& stored = entry.mapped();
  if (stored.shape() != shape) {
    fail("{}: the tensor {} is {} but the config calls for {}.", source_, name, to_string(stored.shape()),
         to_string(shape));
  }
  if (!training_) return stored;
  return stored.dtype() == DType::f32 || !learns(start) ? stored.clone() : stored.to_f32();
}

Weight WeightReader::take(const std::string& name, const Shape& shape, const Start& start) {
  if (const auto known = taken_.find(name); known != taken_.end()) return known->second;
  const bool is_new = !has(name);
  Weight weight = std::make_shared<Parameter>(
      Parameter{.name = name, .value = find(name, shape, start), .is_new = is_new});
  taken_[name] = weight;
  all_.push_back(weight);
  if (learns(start)) learning_.push_back(weight);
  return weight;
}

Weight WeightReader::small(const std::string& name, const Shape& shape, const Start& start) {
  Weight weight = take(name, shape, start);
  weight->value = weight->value.to_f32().clone();
  return weight;
}

// B starts at 0, so the model starts as it was. A has the variance that PEFT gives it.
void WeightReader::adapt(const Module& module, DenseWeights& dense) {
  const Lora& lora = *training_->lora;
  const auto names_it = [&](const std::string& target) { return is_target(module.name, target); };
  if (!lora.targets.empty() && std::ranges::none_of(lora.targets, names_it)) return;
  const double deviation = 1 / std::sqrt(3 * static_cast<double>(module.inputs)) / training_->init_std;
  dense.lora_a = take(module.name + ".lora_A.weight", {lora.rank, module.inputs}, {0, deviation, true});
  dense.lora_b = take(module.name + ".lora_B.weight", {module.outputs, lora.rank}, {0, 0, true});
  dense.lora_a->decays = dense.lora_b->decays = true;
  dense.lora_scale = lora.scale();
}

DensePtr WeightReader::dense(const Module& module, std::vector<Projection::Range> ranges) {
  const Shape shape =
      module.transposed ? Shape{module.inputs, module.outputs} : Shape{module.outputs, module.inputs};
  DenseWeights made{.weight = take(module.name + ".weight", shape, module.start),
                    .bias = module.biased ? small(module.name + ".bias", {module.outputs},
                                                  {.is_extra = module.start.is_extra})
                                          : nullptr,
                    .transposed = module.transposed,
                    .ranges = std::move(ranges),
                    .precision = module.precision};
  if (!training_) return packed_dense(pack(made));
  made.weight->decays = true;
  if (training_->lora && module.adaptable) adapt(module, made);
  return learning_dense(std::move(made));
}

void WeightReader::pass_over(std::string_view suffix) {
  const auto matches = [&](const auto& entry) { return entry.first.ends_with(suffix); };
  std::erase_if(weights_.tensors, matches);
  std::erase_if(weights_.unsupported, matches);
}

void WeightReader::rename(const std::string& from, const std::string& to) {
  if (auto entry = weights_.tensors.extract(from)) weights_.tensors[to] = std::move(entry.mapped());
}

void WeightReader::finish() const {
  if (const size_t left = weights_.tensors.size() + weights_.unsupported.size(); left > 0) {
    fail("{}: the config has no place for the tensor {}{}.", source_,
         weights_.tensors.empty() ? weights_.unsupported.begin()->first : weights_.tensors.begin()->first,
         left > 1 ? fmt::format(" and {} more", left - 1) : "");
  }
  if (!training_ || !training_->lora) return;
  for (const std::string& target : training_->lora->targets) {
    if (std::ranges::none_of(
            all_, [&](const Weight& weight) { return is_target(weight->name, target + ".lora_A.weight"); }))
      fail("{}: no projection of a layer is called '{}', which is among LoRA's targets.", source_, target);
  }
}

}  // namespace grille
