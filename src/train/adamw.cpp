#include "train/adamw.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"
#include "offered/kernels/learning.h"

namespace grille::train {
namespace {

Tensor part_of(const Tensor& all, int64_t offset, const Parameter& weight) {
  return all.rows(offset, offset + weight.value.size()).reshaped(weight.value.shape());
}

}  // namespace

int64_t warmup_steps(const FullRecipe& recipe, int64_t steps) {
  return recipe.train.warmup.value_or(recipe.train.schedule == "constant" ? 0 : steps / 20);
}

double learning_rate(const FullRecipe& recipe, int64_t step, int64_t steps) {
  const TrainRecipe& train = recipe.train;
  const double peak = *train.lr;
  const int64_t warmup = warmup_steps(recipe, steps);
  if (step < warmup) return peak * static_cast<double>(step + 1) / static_cast<double>(warmup);
  if (train.schedule == "constant") return peak;
  const double done = static_cast<double>(step - warmup) / static_cast<double>(steps - warmup);
  return std::lerp(*train.final_lr, peak,
                   train.schedule == "linear" ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2);
}

AdamW::AdamW(std::vector<Weight> weights, const FullRecipe& recipe)
    : weights_(std::move(weights)), recipe_(recipe.train) {
  constexpr int64_t block_floats = 1 << 15;
  int64_t total = 0;
  for (const Weight& weight : weights_) {
    const int64_t size = weight->value.size();
    for (int64_t first = 0; first < size; first += block_floats)
      blocks_.push_back({weight.get(), first, std::min(block_floats, size - first), total + first});
    total += round_up(size, 16);
  }
  for (Tensor* all : {&gradients_, &means_, &squares_}) *all = Tensor::zeros({total});
  for (const Block& block : blocks_) {
    if (block.first == 0) block.weight->gradient = part_of(gradients_, block.offset, *block.weight);
  }
}

double AdamW::gradient_norm() const {
  std::vector<double> sums(blocks_.size());
  parallel_for(std::ssize(blocks_), [&](int64_t index) {
    sums[index] =
        kernels::sum_of_squares(gradients_.floats().subspan(blocks_[index].offset, blocks_[index].count));
  });
  return std::sqrt(std::accumulate(sums.begin(), sums.end(), 0.0));
}

void AdamW::update(int64_t step, double rate, double gradient_norm) {
  const double beta1 = recipe_.betas[0];
  const double beta2 = recipe_.betas[1];
  const double clip = *recipe_.clip;
  const auto time = static_cast<double>(step + 1);
  const kernels::AdamStep plain{
      .gradient_scale = static_cast<float>(clip > 0 ? std::min(1.0, clip / (gradient_norm + 1e-6)) : 1),
      .new_mean = static_cast<float>(1 - beta1),
      .new_square = static_cast<float>(1 - beta2),
      .step_size = static_cast<float>(rate / (1 - std::pow(beta1, time))),
      .unbias = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2, time))),
      .epsilon = static_cast<float>(*recipe_.epsilon)};
  kernels::AdamStep decaying = plain;
  decaying.keep = static_cast<float>(1 - rate * *recipe_.weight_decay);
  parallel_for(std::ssize(blocks_), [&](int64_t index) {
    const Block& block = blocks_[index];
    kernels::adam_update(
        {block.weight->value.floats().subspan(block.first, block.count), &gradients_.floats()[block.offset],
         &means_.floats()[block.offset], &squares_.floats()[block.offset]},
        block.weight->decays ? decaying : plain);
  });
}

io::TensorMap AdamW::state() const {
  io::TensorMap tensors;
  for (const Block& block : blocks_) {
    if (block.first > 0) continue;
    const Parameter& weight = *block.weight;
    tensors["weights." + weight.name] = weight.value;
    tensors["means." + weight.name] = part_of(means_, block.offset, weight);
    tensors["squares." + weight.name] = part_of(squares_, block.offset, weight);
  }
  return tensors;
}

}  // namespace grille::train
