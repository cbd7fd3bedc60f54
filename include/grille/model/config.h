#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "grille/core/token.h"
#include "grille/mask/mask.h"

namespace grille {

struct ModelConfig {
  std::string family;  // "llama", "mistral", "qwen2", "qwen3", "gpt2" or "llama2.c"
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t ffn = 0;
  int64_t max_length = 0;          // the positions that the model was made for
  bool learned_positions = false;  // then it has no others
  std::vector<Mask> masks;         // its own mask for each layer
  std::vector<Token> stop_tokens;  // they end a generated text
};

}  // namespace grille
