#include <algorithm>

#include "offered/model/blueprint.h"

namespace grille {
namespace {

// llama2.c rotates neighbouring columns of a head together, and the engine rotates d with d + dim / 2.
// Reordering the outputs of Q and K alike converts one to the other and leaves every score as it was.
Tensor split_pairs(const Tensor& weight, int64_t head_dim) {
  Tensor split = Tensor::empty(weight.shape(), weight.dtype());
  for (int64_t row = 0; row < split.extent(0); ++row) {
    const int64_t d = row % head_dim;
    const int64_t target = row - d + d / 2 + d % 2 * (head_dim / 2);
    std::ranges::copy(weight.rows(row, row + 1).bytes(), split.rows(target, target + 1).bytes().data());
  }
  return split;
}

std::string as_llama_name(std::string name) {
  constexpr std::pair<std::string_view, std::string_view> parts[] = {
      {"tok_embeddings", "embed_tokens"},       {"attention_norm", "input_layernorm"},
      {"ffn_norm", "post_attention_layernorm"}, {"attention.wq", "self_attn.q_proj"},
      {"attention.wk", "self_attn.k_proj"},     {"attention.wv", "self_attn.v_proj"},
      {"attention.wo", "self_attn.o_proj"},     {"feed_forward.w1", "mlp.gate_proj"},
      {"feed_forward.w2", "mlp.down_proj"},     {"feed_forward.w3", "mlp.up_proj"}};
  if (name == "output.weight") return "lm_head.weight";
  for (const auto& [own, usual] : parts) {
    if (const size_t at = name.find(own); at != std::string::npos) name.replace(at, own.size(), usual);
  }
  return "model." + name;
}

}  // namespace

Blueprint read_llama2c_blueprint(const std::filesystem::path& path) {
  const io::Llama2cCheckpoint checkpoint = io::read_llama2c(path);
  const io::Llama2cArgs& args = checkpoint.args;
  Blueprint model{
      .source = path,
      .config_file = path,
      .base = {{"model_type", "llama"},
               {"vocab_size", args.vocab_size},
               {"hidden_size", args.dim},
               {"num_hidden_layers", args.layers},
               {"num_attention_heads", args.heads},
               {"num_key_value_heads", args.kv_heads},
               {"intermediate_size", args.hidden_dim},
               {"max_position_embeddings", args.max_length},
               {"rms_norm_eps", args.norm_epsilon},
               {"tie_word_embeddings", true}},
      .stop_tokens = {1, 2},  // its training texts are parted by BOS, so that ends one as EOS does
      .is_llama2c = true};
  const int64_t head_dim = architecture_of(model).config.head_dim;
  for (const auto& [name, tensor] : checkpoint.weights.tensors) {
    const bool has_rope = name.ends_with("wq.weight") || name.ends_with("wk.weight");
    model.weights.tensors[as_llama_name(name)] = has_rope ? split_pairs(tensor, head_dim) : tensor;
  }
  return model;
}

}  // namespace grille
