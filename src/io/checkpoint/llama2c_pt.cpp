#include <algorithm>
#include <cmath>

#include "io/checkpoint/llama2c.h"
#include "io/checkpoint/torch_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;
using Kind = PickleValue::Kind;

/// The name that llama2.c gives a tensor, without torch.compile's prefix or minllama's projections.
std::string standard_name(std::string name) {
  constexpr std::string_view prefix = "_orig_mod.";
  if (name.starts_with(prefix)) name.erase(0, prefix.size());
  for (const auto& [from, to] : {std::pair<std::string_view, std::string_view>{".compute_query.", ".wq."},
                                 {".compute_key.", ".wk."},
                                 {".compute_value.", ".wv."},
                                 {".compute_output.", ".wo."}}) {
    if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  }
  return name;
}

TensorMap standard_tensors(const Weights& stored, const fs::path& path) {
  // llama2.c stores its causal mask when it trains without flash attention.
  const auto is_mask = [](const std::string& name) { return name.ends_with(".attention.mask"); };
  for (const auto& [name, type] : stored.unsupported) {
    if (!is_mask(name)) fail_in(path, "the tensor {} is {}, not f32, f16 or bf16", quote(name), type);
  }
  TensorMap tensors;
  for (const auto& [name, tensor] : stored.tensors) {
    if (!is_mask(name) && !tensors.emplace(standard_name(name), tensor).second) {
      fail_in(path, "the tensor {} appears under two names", quote(standard_name(name)));
    }
  }
  return tensors;
}

/// Leaves a tied matrix under the embeddings' name alone.
void merge_tied_head(TensorMap& tensors) {
  const auto head = tensors.find("output.weight");
  if (head == tensors.end()) return;
  const Tensor& output = head->second;
  const Tensor& input = tensors.emplace("tok_embeddings.weight", output).first->second;
  if (input.shape() == output.shape() && input.dtype() == output.dtype() &&
      (input.bytes().data() == output.bytes().data() || std::ranges::equal(input.bytes(), output.bytes()))) {
    tensors.erase(head);
  }
}

void refuse_unknown_args(const PickleValue& stored, const fs::path& path) {
  constexpr std::string_view read =
      "dim n_layers n_heads n_kv_heads vocab_size hidden_dim multiple_of max_seq_len norm_eps layer_norm_eps";
  constexpr std::string_view without_effect = "dropout use_cache max_batch_size";
  for (size_t index = 0; index < stored.items.size(); index += 2) {
    const std::string_view key = stored.items[index]->text;
    const bool rotary = key == "position_embedding_type" && stored.items[index + 1]->text == "rotary";
    if (!rotary && !is_one_of(key, read) && !is_one_of(key, without_effect)) {
      fail_in(path, "model_args sets {}, which is not supported", quote(key));
    }
  }
}

/// llama2.c and minllama spell it differently.
double norm_epsilon(const PickleValue& stored, const fs::path& path) {
  std::optional<double> epsilon;
  for (const char* key : {"norm_eps", "layer_norm_eps"}) {
    const PickleValue* value = stored.find(key);
    if (value == nullptr) continue;
    if (value->kind != Kind::real || !std::isfinite(value->real) || value->real < 0) {
      fail_in(path, "{} in model_args is not a small positive number", key);
    }
    if (epsilon && epsilon != value->real)
      fail_in(path, "norm_eps and layer_norm_eps in model_args disagree");
    epsilon = value->real;
  }
  return epsilon.value_or(Llama2cArgs{}.norm_epsilon);
}

Llama2cArgs read_args(const PickleValue& stored, const TensorMap& tensors, const fs::path& path) {
  refuse_unknown_args(stored, path);
  const auto given = [&](const char* key) -> std::optional<int64_t> {
    const PickleValue* value = stored.find(key);
    if (value == nullptr || value->kind == Kind::none) return std::nullopt;
    if (value->kind != Kind::integer || value->integer < 1 || value->integer > INT32_MAX) {
      fail_in(path, "{} in model_args is not a positive integer", key);
    }
    return value->integer;
  };
  const auto required = [&](const char* key) {
    const std::optional<int64_t> value = given(key);
    if (!value) fail_in(path, "model_args has no {}", key);
    return *value;
  };
  // The two code bases have different defaults, so what is left out is read from the tensors.
  const auto rows = [&](const char* name) {
    const auto found = tensors.find(name);
    if (found == tensors.end() || found->second.rank() != 2) fail_in(path, "it has no matrix '{}'", name);
    return found->second.extent(0);
  };

  Llama2cArgs args{.dim = required("dim"),
                   .layers = required("n_layers"),
                   .heads = required("n_heads"),
                   .max_length = required("max_seq_len"),
                   .norm_epsilon = norm_epsilon(stored, path)};
  const int64_t head_size = std::max<int64_t>(args.dim / args.heads, 1);
  args.kv_heads = given("n_kv_heads").value_or(rows("layers.0.attention.wk.weight") / head_size);
  args.vocab_size = given("vocab_size").value_or(rows("tok_embeddings.weight"));
  // `multiple_of` only serves to choose this size, which the tensors show.
  args.hidden_dim = given("hidden_dim").value_or(rows("layers.0.feed_forward.w1.weight"));
  if (const std::string fault = fault_in(args); !fault.empty()) fail_in(path, "in model_args, {}", fault);
  return args;
}

void check_tensors(TensorMap left, const Llama2cArgs& args, const fs::path& path) {
  std::string parts = "tok_embeddings attention_norm wq wk wv wo ffn_norm w1 w2 w3 norm";
  if (left.contains("output.weight")) parts += " output";
  for (const auto& [name, shape] : llama2c_tensors(args, parts)) {
    const auto found = left.find(name);
    if (found == left.end()) fail_in(path, "it lacks the tensor '{}'", name);
    if (found->second.shape() != shape) {
      fail_in(path, "the tensor '{}' is {}, but model_args calls for {}", name,
              to_string(found->second.shape()), to_string(shape));
    }
    left.erase(found);
  }
  if (!left.empty()) {
    fail_in(path, "the tensor {} has no place in the Llama that model_args describes",
            quote(left.begin()->first));
  }
}

}  // namespace

Llama2cCheckpoint read_llama2c_pt(const MappedFile& file) {
  TorchFile saved(file);
  const PickleValue* args = saved.root().find("model_args");
  const PickleValue* state = saved.root().find("model");
  if (args == nullptr || args->kind != Kind::dictionary || state == nullptr) {
    fail_in(
        file.path(),
        "expected a dictionary with 'model_args' and 'model', as llama2.c saves. For a transformers model, "
        "give its folder.");
  }
  TensorMap tensors = standard_tensors(saved.read_state(*state), file.path());
  merge_tied_head(tensors);
  const Llama2cArgs sizes = read_args(*args, tensors, file.path());
  check_tensors(tensors, sizes, file.path());
  return {sizes, {.tensors = std::move(tensors)}};
}

}  // namespace grille::io
