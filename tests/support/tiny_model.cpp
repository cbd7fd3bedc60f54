#include "support/tiny_model.h"

#include <fmt/format.h>

#include <vector>

#include "grille/core/random.h"

namespace grille::testing {
namespace {

template <class Number>
void put(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

}  // namespace

std::filesystem::path write_tiny_model(const ScratchFolder& folder) {
  std::vector<std::string> pieces = {"<unk>", "\n<s>\n", "\n</s>\n"};
  for (int byte = 0; byte < 256; ++byte) pieces.push_back(fmt::format("<0x{:02X}>", byte));
  for (const char* piece : {" ", "a", "b", "d", "g", "o", " b", " g", "oo", "ad"}) pieces.emplace_back(piece);
  std::string tokenizer;
  put(tokenizer, int32_t{8});
  for (const std::string& piece : pieces) {
    put(tokenizer, -static_cast<float>(tokenizer.size()));
    put(tokenizer, static_cast<int32_t>(piece.size()));
    tokenizer += piece;
  }
  folder.write("tokenizer.bin", tokenizer);

  constexpr int width = 24;
  constexpr int ffn = 40;
  constexpr int layers = 3;
  constexpr int key_width = width / 2;
  const auto vocab_size = static_cast<int>(pieces.size());
  std::string model;
  for (const int size : {width, ffn, layers, tiny_heads, tiny_heads / 2, -vocab_size, tiny_max_length})
    put(model, size);
  const int per_layer = 2 * width + 2 * width * width + 2 * key_width * width + 3 * ffn * width;
  const int floats =
      2 * vocab_size * width + layers * per_layer + width + tiny_max_length * width / tiny_heads;
  Random random(7);
  for (int index = 0; index < floats; ++index) put(model, static_cast<float>(0.5 * random.normal()));
  return folder.write("tiny.bin", model);
}

}  // namespace grille::testing
