#include <algorithm>
#include <array>

#include "core/fail.h"
#include "grille/mask/masks.h"
#include "model/families.h"
#include "model/rope.h"

namespace grille {
namespace {

// llama2.c turns neighbouring columns of a head together, and the engine turns d with d + dim / 2. Reordering
// the outputs of Q and K alike converts one to the other and leaves every score as it was.
Linear::Part split_pairs(const Linear::Part& part, int64_t head_dim) {
  Tensor split = Tensor::empty(part.weight.shape(), part.weight.dtype());
  for (int64_t row = 0; row < split.extent(0); ++row) {
    const int64_t d = row % head_dim;
    const int64_t target = row - d + d / 2 + d % 2 * (head_dim / 2);
    std::ranges::copy(part.weight.rows(row, row + 1).bytes(), split.rows(target, target + 1).bytes().data());
  }
  return {split};
}

Layer read_llama2c_layer(WeightReader& weights, const std::string& name, const ModelConfig& config,
                         double epsilon) {
  const int64_t width = config.width;
  const int64_t key_width = config.kv_heads * config.head_dim;
  return {
      .attention_norm = weights.norm(name + "attention_norm", NormKind::rms, width, epsilon),
      .query = Linear(split_pairs(weights.linear(name + "attention.wq", width, width), config.head_dim)),
      .key_value = Linear(
          std::array{split_pairs(weights.linear(name + "attention.wk", key_width, width), config.head_dim),
                     weights.linear(name + "attention.wv", key_width, width)}),
      .attention_out = Linear(weights.linear(name + "attention.wo", width, width)),
      .ffn_norm = weights.norm(name + "ffn_norm", NormKind::rms, width, epsilon),
      .up = Linear(std::array{weights.linear(name + "feed_forward.w1", config.ffn, width),
                              weights.linear(name + "feed_forward.w3", config.ffn, width)}),
      .down = Linear(weights.linear(name + "feed_forward.w2", width, config.ffn)),
  };
}

}  // namespace

Network load_llama2c(const std::filesystem::path& path) {
  io::Llama2cCheckpoint checkpoint = io::read_llama2c(path);
  const io::Llama2cArgs& args = checkpoint.args;
  Network network{.activation = Activation::silu, .gated = true};
  ModelConfig& config = network.config;
  config = {.family = "llama2.c",
            .vocab_size = args.vocab_size,
            .width = args.dim,
            .layers = args.layers,
            .heads = args.heads,
            .kv_heads = args.kv_heads,
            .head_dim = args.dim / args.heads,
            .ffn = args.hidden_dim,
            .max_length = args.max_length,
            .stop_tokens = {1, 2}};  // its training texts are parted by BOS, so that ends one as EOS does
  check_sizes(config, path);
  config.masks.assign(config.layers, masks::causal());
  network.rope_frequencies = rope_frequencies(10000, config.head_dim);

  WeightReader weights(std::move(checkpoint.weights), path);
  std::tie(network.token_embedding, network.head) = weights.embedding_and_head(
      "tok_embeddings.weight", "output.weight", {config.vocab_size, config.width}, true);
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    network.layers.push_back(
        read_llama2c_layer(weights, fmt::format("layers.{}.", layer), config, args.norm_epsilon));
  }
  network.final_norm = weights.norm("norm", NormKind::rms, config.width, args.norm_epsilon);
  weights.finish();
  return network;
}

}  // namespace grille
