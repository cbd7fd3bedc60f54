#include "io/checkpoint/llama2c.h"

#include "io/checkpoint/torch_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

// Far above any real model, and low enough that the size of a whole checkpoint fits in 63 bits.
constexpr int64_t max_extent = int64_t{1} << 22;
constexpr int64_t max_layers = 4096;

Shape shape_of(std::string_view part, const Llama2cArgs& args) {
  if (part.ends_with("norm")) return {args.dim};
  if (part == "wq" || part == "wo") return {args.dim, args.dim};
  if (part == "wk" || part == "wv") return {args.dim / args.heads * args.kv_heads, args.dim};
  if (part == "w1" || part == "w3") return {args.hidden_dim, args.dim};
  if (part == "w2") return {args.dim, args.hidden_dim};
  return {args.vocab_size, args.dim};
}

}  // namespace

std::string fault_in(const Llama2cArgs& args) {
  struct Size {
    const char* name;
    int64_t value;
    int64_t most = max_extent;
  };
  for (const Size size :
       {Size{"dim", args.dim}, Size{"n_layers", args.layers, max_layers}, Size{"n_heads", args.heads},
        Size{"n_kv_heads", args.kv_heads}, Size{"hidden_dim", args.hidden_dim},
        Size{"vocab_size", args.vocab_size}, Size{"max_seq_len", args.max_length, int64_t{1} << 30}}) {
    if (size.value < 1 || size.value > size.most) {
      return fmt::format("{} is {}, not between 1 and {}", size.name, size.value, size.most);
    }
  }
  if (args.dim % (2 * args.heads) != 0) {
    return fmt::format("dim {} does not split into {} heads of even size", args.dim, args.heads);
  }
  if (args.heads % args.kv_heads != 0) {
    return fmt::format("n_kv_heads {} does not divide n_heads {}", args.kv_heads, args.heads);
  }
  return {};
}

std::vector<Llama2cTensor> llama2c_tensors(const Llama2cArgs& args, std::string_view parts) {
  std::vector<Llama2cTensor> tensors;
  for (const std::string_view part : split(parts, ' ')) {
    const Shape shape = shape_of(part, args);
    if (is_one_of(part, "tok_embeddings norm output")) {
      tensors.push_back({fmt::format("{}.weight", part), shape});
      continue;
    }
    const char* block = is_one_of(part, "wq wk wv wo") ? "attention." : "";
    if (is_one_of(part, "w1 w2 w3")) block = "feed_forward.";
    for (int64_t layer = 0; layer < args.layers; ++layer) {
      tensors.push_back({fmt::format("layers.{}.{}{}.weight", layer, block, part), shape});
    }
  }
  return tensors;
}

Llama2cCheckpoint read_llama2c(const std::filesystem::path& path) {
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  if (is_torch_file(bytes)) return read_llama2c_pt(file);
  if (bytes.starts_with("GGUF")) fail_in(path, "GGUF is not supported. Use the model's safetensors.");
  if (bytes.starts_with("{") || (bytes.size() > 10 && bytes.substr(8, 2) == "{\"")) {
    fail_in(path, "this is one file of a model. Give the folder that holds its config.json and weights.");
  }
  return read_llama2c_bin(file);
}

}  // namespace grille::io
