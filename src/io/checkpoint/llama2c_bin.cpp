#include <array>
#include <cstdlib>

#include "io/checkpoint/llama2c.h"
#include "offered/io/bytes.h"
#include "offered/io/message.h"

namespace grille::io {
namespace {

constexpr uint32_t magic = 0x616b3432;  // "ak42"

/// Where things lie in one version of the format. Every tensor is f32.
struct Layout {
  size_t sizes_at;  // seven 32-bit integers
  size_t header_bytes;
  std::string_view parts;  // a separate output head comes last of all
  bool has_rope_tables;    // after the parts; llama2.c itself skips them and computes its own
};

constexpr Layout legacy{0, 28, "tok_embeddings attention_norm wq wk wv wo ffn_norm w1 w2 w3 norm", true};
constexpr Layout version_1{8, 256, "attention_norm ffn_norm norm tok_embeddings wq wk wv wo w1 w2 w3", false};

const Layout& layout_of(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  if (bytes.size() < 8 || load<uint32_t>(bytes) != magic) return legacy;
  const auto version = load<int32_t>(bytes.substr(4));
  if (version == 1) return version_1;
  fail_in(file.path(), "llama2.c's version {}{} is not supported. Export it with --version 0 or 1.", version,
          version == 2 ? " (int8, Q8_0)" : "");
}

}  // namespace

Llama2cCheckpoint read_llama2c_bin(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  const Layout& layout = layout_of(file);
  if (bytes.size() < layout.header_bytes) fail_in(file.path(), "the file is truncated inside its header");
  const auto sizes = load<std::array<int32_t, 7>>(bytes.substr(layout.sizes_at));
  const bool is_legacy = &layout == &legacy;
  // The legacy header marks a separate head by the sign of the vocabulary's size; version 1 has a flag.
  const bool tied = is_legacy ? sizes[5] > 0 : bytes[layout.sizes_at + sizeof sizes] != 0;
  const Llama2cArgs args{.dim = sizes[0],
                         .hidden_dim = sizes[1],
                         .layers = sizes[2],
                         .heads = sizes[3],
                         .kv_heads = sizes[4],
                         .vocab_size = is_legacy ? std::abs(int64_t{sizes[5]}) : sizes[5],
                         .max_length = sizes[6]};
  if (const std::string fault = fault_in(args); !fault.empty()) {
    fail_in(file.path(), "this is not a llama2.c or PyTorch checkpoint: read as llama2.c's, its {}", fault);
  }

  std::vector<std::pair<Llama2cTensor, size_t>> placed;
  size_t end = layout.header_bytes;
  const auto place = [&](std::string_view parts) {
    for (const Llama2cTensor& tensor : llama2c_tensors(args, parts)) {
      placed.emplace_back(tensor, end);
      end += element_count(tensor.shape) * sizeof(float);
    }
  };
  place(layout.parts);
  if (layout.has_rope_tables) end += args.max_length * (args.dim / args.heads) * sizeof(float);
  if (!tied) place("output");
  if (end != bytes.size()) {
    fail_in(file.path(), "the file is {}: its llama2.c header describes {} bytes, but it has {}",
            end > bytes.size() ? "truncated" : "too long", end, bytes.size());
  }

  Llama2cCheckpoint checkpoint{args};
  for (const auto& [tensor, offset] : placed) {
    checkpoint.weights.tensors[tensor.name] = file.tensor(offset, tensor.shape, DType::f32);
  }
  return checkpoint;
}

}  // namespace grille::io
