#include "model/network.h"

#include "offered/core/fail.h"

namespace grille {
namespace {

// Of two tied tensors a file may hold either or both. A head of its own is used even so, as in transformers.
Architecture with_head_settled(Architecture model, WeightReader& weights) {
  const std::string table = fmt::format("{}{}.weight", model.names->root, model.names->token_embedding);
  const std::string head = fmt::format("{}.weight", model.names->head.output);
  if (model.head.tied && !weights.has(table)) weights.rename(head, table);
  if (model.head.tied && weights.are_twins(head, table)) weights.pass_over(head);
  model.head.tied = model.head.tied && !weights.has(head);
  const bool is_there = model.head.activation
                            ? weights.has(fmt::format("{}.weight", model.names->head.transform))
                            : model.head.tied || weights.has(head);
  model.config.has_head =
      is_there || !model.may_lack_head || !model.config.labels.empty() || weights.is_for_training();
  return model;
}

}  // namespace

Network::Network(Architecture architecture, WeightReader& weights)
    : spec(with_head_settled(std::move(architecture), weights)),
      embedding({spec, weights, std::string(spec.names->root)}) {
  const Loader root{spec, weights, std::string(spec.names->root)};
  const AttentionSetting tables = Attention::shared_tables(root);
  for (int64_t index = 0; index < spec.config.layers; ++index) {
    const Loader loader{spec, weights, fmt::format("{}{}.", root.named(root.names.layers), index)};
    layers.push_back({Attention(loader, index, tables)});
    if (spec.config.ffn > 0) layers.back().feed_forward.emplace(loader, spec.layers[index]);
  }
  if (spec.layers.back().feed_forward_residual.place != NormPlace::after)
    final_norm = root.norm(spec.norm, root.names.final_norm, spec.config.width);
  if (!spec.config.labels.empty())
    head = load_label_head({spec, weights});
  else if (spec.config.has_head)
    head = load_token_head({spec, weights}, embedding.tokens, final_norm);
  for (const std::string_view suffix : root.names.buffers) weights.pass_over(suffix);
  weights.finish();
}

}  // namespace grille
