#include "model/loading/config_options.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille {
namespace {

bool suggests_architecture(std::string_view key) {
  constexpr std::array words = {
      "act",  "alibi",      "attention",     "attn",     "auto_map", "bias",     "cap",   "causal", "clip",
      "dim",  "embed",      "expert",        "ffn",      "head",     "layer",    "logit", "mask",   "mlp",
      "moe",  "multiplier", "norm",          "position", "quant",    "residual", "rope",  "rotary", "scal",
      "sink", "softcap",    "bidirectional", "mrope",    "spars",    "window"};
  const std::string parts = "_" + std::string(key);
  return std::ranges::any_of(
      words, [&](const char* word) { return parts.find("_" + std::string(word)) != std::string::npos; });
}

// False is not always harmless: use_rope = false would change the model.
bool is_off_by_default(std::string_view key) {
  return key.ends_with("_bias") || key.ends_with("_interleaved") || key == "add_cross_attention" ||
         key == "use_mrope" || key == "use_sliding_window" || key == "cross_attention";
}

}  // namespace

Activation activation_of(const io::KeyReader& name, std::string_view fallback) {
  const std::string_view own = name.text(fallback);
  if (own == "silu" || own == "swish") return Activation::silu;
  if (own == "gelu_new" || own == "gelu_fast" || own == "gelu_pytorch_tanh") return Activation::gelu_tanh;
  if (own == "gelu") return Activation::gelu;
  if (own == "relu") return Activation::relu;
  name.refuse_value("The activations are silu, gelu, gelu_new and relu.");
}

std::vector<Token> tokens_of(const io::KeyReader& ids) {
  return map_to_vector(ids.one_or_many(),
                       [](const auto& id) { return static_cast<Token>(id.count({}, -1)); });
}

std::vector<std::string> labels_of(const io::KeyReader& options) {
  const io::KeyReader table = options["id2label"];
  if (!table.is_given())
    return default_labels(options["num_labels"].is_null() ? 2 : options["num_labels"].integer(1, 1 << 20));
  std::vector<std::string> names(table.members().size());
  for (size_t index = 0; index < names.size(); ++index) names[index] = table[std::to_string(index)].text();
  return names;
}

std::vector<std::string> default_labels(int64_t count) {
  std::vector<std::string> names(count);
  for (int64_t index = 0; index < count; ++index) names[index] = fmt::format("LABEL_{}", index);
  return names;
}

std::vector<bool> sliding_layers(const io::KeyReader& options, int64_t layers,
                                 const std::function<bool(int64_t)>& usually) {
  const std::vector<io::KeyReader> types = options["layer_types"].one_or_many();
  if (!types.empty() && std::ssize(types) != layers)
    options["layer_types"].refuse(fmt::format("has {} entries for {} layers", types.size(), layers));
  std::vector<bool> slides(layers);
  for (int64_t layer = 0; layer < layers; ++layer)
    slides[layer] =
        types.empty() ? usually(layer) : types[layer].choice("full_attention sliding_attention") == 1;
  return slides;
}

void refuse_unread(const io::KeyReader& options, const Observer* notes) {
  std::string unknown;
  for (const io::KeyReader& option : options.unread()) {
    const std::string_view key = option.key();
    const nlohmann::json value = option.json();
    // Null and an empty list or object are all empty.
    if (value.empty() || key.starts_with('_') ||
        (value == false && (!suggests_architecture(key) || is_off_by_default(key))))
      continue;
    if (notes == nullptr || suggests_architecture(key)) option.refuse_value();
    unknown.append(unknown.empty() ? "" : ", ").append(key);
  }
  if (!unknown.empty())
    notes->warn(
        fmt::format("{}: taken as notes, not as options of the model: {}.", options.source(), unknown));
}

}  // namespace grille
