#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "grille/core/tensor.h"
#include "grille/io/model_files.h"

namespace grille::io {

/// Floating-point tensors by name, in their stored type, mapped from their file where they can be.
using TensorMap = std::map<std::string, Tensor>;

struct Weights {
  TensorMap tensors;
  /// Tensors of other types (old checkpoints hold Boolean and integer buffers): name -> type.
  std::map<std::string, std::string> unsupported;
};

/// The weights of a hub-style model: safetensors, else pytorch_model.bin, each whole or sharded.
Weights read_weights(const ModelFiles& files);

/// The shape of a model in llama2.c's terms.
struct Llama2cArgs {
  int64_t dim = 0;
  int64_t hidden_dim = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t vocab_size = 0;
  int64_t max_length = 0;
  double norm_epsilon = 1e-5;
};

/// Tensors have llama2.c's names: tok_embeddings.weight, layers.N.attention.{wq,wk,wv,wo}.weight,
/// layers.N.feed_forward.{w1,w2,w3}.weight, layers.N.{attention_norm,ffn_norm}.weight, norm.weight, and
/// output.weight unless the head is tied. There are no others, and their shapes agree with `args`.
struct Llama2cCheckpoint {
  Llama2cArgs args;
  Weights weights;
};

/// Reads llama2.c's `.bin` or its `{model_args, model}` `.pt`, told apart by their contents.
Llama2cCheckpoint read_llama2c(const std::filesystem::path& path);

}  // namespace grille::io
