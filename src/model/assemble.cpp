#include <array>
#include <cmath>

#include "core/fail.h"
#include "model/network.h"
#include "model/position_tables.h"

namespace grille {
namespace {

class Assembler {
 public:
  Assembler(const Architecture& model, WeightReader& weights)
      : model_(model), config_(model.config), names_(*model.names), weights_(weights) {}

  Network run() {
    Network network{model_};
    const std::string table = rooted(names_.token_embedding);
    const std::string head = std::string(names_.head.output) + ".weight";
    // Of two tied tensors a file may hold either or both. A head of its own is used even so, as in
    // transformers.
    if (model_.tied && !weights_.has(table + ".weight")) weights_.rename(head, table + ".weight");
    if (model_.tied && weights_.are_twins(head, table + ".weight")) weights_.pass_over(head);
    network.tied = model_.tied && !weights_.has(head);
    network.token_embedding = weights_.projection({table, config_.vocab_size, config_.width});
    if (model_.positions == PositionKind::learned)
      network.position_embedding = weights_.projection(
          {rooted(names_.position_embedding), config_.max_length + model_.first_position, config_.width});
    if (!names_.segment_embedding.empty())
      network.segment_embedding =
          weights_.projection({rooted(names_.segment_embedding), config_.segments, config_.width});
    if (config_.predicts == Predicts::permutation && config_.labels.empty())
      network.query_embedding = extra(rooted("mask_emb"), 1);
    weights_.pass_over("mask_emb.weight");
    if (config_.prefix_tokens > 0)
      network.prefix_embedding = extra(rooted("prefix_tokens"), config_.prefix_tokens);
    if (model_.embedding_norm) network.first_norm = norm(rooted(names_.embedding_norm), config_.width);
    const AttentionSetting shared = shared_attention();
    for (int64_t index = 0; index < config_.layers; ++index) network.layers.push_back(layer(index, shared));
    if (!model_.norm_after) network.final_norm = norm(rooted(names_.final_norm), config_.width);
    if (config_.labels.empty()) {
      add_language_head(network);
    } else {
      network.head = extra("score", std::ssize(config_.labels));
      for (const std::string_view part : {names_.head.output, names_.head.transform, names_.head.norm}) {
        for (const char* end : {".weight", ".bias"}) weights_.drop(std::string(part) + end);
      }
      weights_.drop(std::string(names_.head.bias));
    }
    for (const std::string_view suffix : names_.buffers) weights_.pass_over(suffix);
    weights_.finish();
    return network;
  }

 private:
  std::string rooted(std::string_view name) const { return fmt::format("{}{}", names_.root, name); }

  void add_language_head(Network& network) {
    const HeadNames& names = names_.head;
    if (!names.transform.empty()) {
      network.head_transform =
          weights_.projection({std::string(names.transform), config_.width, config_.width, true});
      network.head_norm = norm(std::string(names.norm), config_.width);
    }
    network.head = network.tied
                       ? network.token_embedding
                       : weights_.projection({std::string(names.output), config_.vocab_size, config_.width});
    if (names.bias.empty()) return;
    network.head.bias = weights_.small(std::string(names.bias), {config_.vocab_size}, {});
    if (!network.head.weight)
      network.head = {.packed = network.head.packed.with_bias(network.head.bias->value.floats())};
  }

  RelativeWeights relative_weights(const std::string& prefix) {
    const int64_t all = config_.heads * config_.head_dim;
    const auto table = [&](const char* name, int64_t rows) {
      return weights_.small(prefix + name + ".weight", {rows, all}, {.spread = 1});
    };
    return {table("r_w_bias", 1), table("r_r_bias", 1), table("r_s_bias", 1),
            weights_.projection(
                {.name = prefix + "r", .outputs = all, .inputs = config_.width, .transposed = true}),
            table("seg_embed", 2)};
  }

  Projection extra(const std::string& name, int64_t rows) {
    return weights_.projection(
        {.name = name, .outputs = rows, .inputs = config_.width, .start = {0, 1, true}});
  }

  Norm norm(const std::string& name, int64_t width) {
    if (!model_.norm) return {};
    Norm made{*model_.norm, static_cast<float>(model_.epsilon),
              weights_.small(name + ".weight", {width}, {.mean = 1})};
    if (made.kind == NormKind::layer) made.bias = weights_.small(name + ".bias", {width}, {});
    return made;
  }

  // As in their papers, all layers share T5's bias and URPE's gain.
  AttentionSetting shared_attention() {
    AttentionSetting setting{config_.heads, config_.kv_heads};
    if (model_.positions == PositionKind::alibi) setting.alibi = alibi_slopes(config_.heads);
    if (model_.horizon > 0) setting.stablemask = {model_.horizon, model_.gamma};
    if (model_.positions == PositionKind::t5) {
      setting.bucket_bias = weights_.small(rooted("relative_attention_bias.weight"),
                                           {t5_bucket_count, config_.heads}, {.spread = 1});
      setting.buckets = t5_buckets(model_.t5_bidirectional);
    }
    if (model_.urpe_reach > 0)
      setting.relative_gain =
          weights_.small(rooted("relative_gain"), {config_.heads, 2 * model_.urpe_reach + 1}, {1, 0, true});
    return setting;
  }

  WeightReader::Module module(const std::string& name, int64_t outputs, int64_t inputs, bool biased) const {
    return {.name = name,
            .outputs = outputs,
            .inputs = inputs,
            .biased = biased,
            .transposed = names_.transposed,
            .adaptable = true};
  }

  // What adds to the residual starts smaller, as in GPT-2, so that the sum does not grow with the depth.
  Projection branch_end(const std::string& name, int64_t inputs, bool biased) {
    WeightReader::Module end = module(name, config_.width, inputs, biased);
    if (model_.residual) end.start.spread = 1 / std::sqrt(2 * static_cast<double>(config_.layers));
    return weights_.projection(end);
  }

  /// `part` is 0 for the queries, 1 for the keys and 2 for the values.
  Projection attention_in(const std::string& prefix, int64_t part) {
    const int64_t dim = config_.head_dim;
    const int64_t group = config_.heads / config_.kv_heads;
    const int64_t own = part == 0 ? group : 1;  // heads for each key head
    if (names_.fused.empty()) {
      const std::string_view name = std::array{names_.query, names_.key, names_.value}[part];
      WeightReader::Module own_module =
          module(prefix + std::string(name), own * config_.kv_heads * dim, config_.width, model_.qkv_bias);
      own_module.transposed = names_.qkv_transposed;
      return weights_.projection(own_module);
    }
    const int64_t runs = names_.fused_by_head ? config_.kv_heads : 1;
    const int64_t unit = config_.kv_heads / runs * dim;
    std::vector<Projection::Range> ranges(runs);
    for (int64_t run = 0; run < runs; ++run)
      ranges[run] = {(run * (group + 2) + (part == 0 ? 0 : group + part - 1)) * unit, own * unit};
    return weights_.projection(
        module(prefix + std::string(names_.fused), (group + 2) * runs * unit, config_.width, model_.qkv_bias),
        ranges);
  }

  Layer layer(int64_t index, const AttentionSetting& shared) {
    const std::string prefix = fmt::format("{}{}.", rooted(names_.layers), index);
    const auto named = [&](std::string_view name) { return prefix + std::string(name); };
    Layer made{.attention_norm = norm(named(names_.attention_norm), config_.width),
               .query = attention_in(prefix, 0),
               .key = attention_in(prefix, 1),
               .value = attention_in(prefix, 2),
               .attention = shared};
    if (model_.head_norms) {
      made.query_norm = norm(named(names_.query_norm), config_.head_dim);
      made.key_norm = norm(named(names_.key_norm), config_.head_dim);
    }
    if (model_.scale || model_.scale_by_depth) {
      made.attention.scale = static_cast<float>(model_.scale.value_or(1 / std::sqrt(config_.head_dim)) /
                                                static_cast<double>(model_.scale_by_depth ? index + 1 : 1));
    }
    if (model_.positions == PositionKind::relative) made.relative = relative_weights(named("rel_attn."));
    if (model_.sinks)
      made.attention.sinks = weights_.small(named("sinks"), {config_.heads}, {.is_extra = true});
    if (model_.attention_output)
      made.attention_out =
          branch_end(named(names_.attention_out), config_.heads * config_.head_dim, model_.output_bias);
    if (config_.ffn == 0) return made;
    made.ffn_norm = norm(named(names_.ffn_norm), config_.width);
    if (model_.gated)
      made.gate =
          weights_.projection(module(named(names_.gate), config_.ffn, config_.width, model_.ffn_bias));
    made.up = weights_.projection(module(named(names_.up), config_.ffn, config_.width, model_.ffn_bias));
    made.down = branch_end(named(names_.down), config_.ffn, model_.ffn_bias);
    return made;
  }

  const Architecture& model_;
  const ModelConfig& config_;
  const TensorNames& names_;
  WeightReader& weights_;
};

}  // namespace

Network assemble(const Architecture& architecture, WeightReader& weights) {
  return Assembler(architecture, weights).run();
}

}  // namespace grille
