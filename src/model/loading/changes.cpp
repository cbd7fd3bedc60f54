#include <algorithm>
#include <cmath>

#include "grille/mask/parse.h"
#include "model/blocks/positions.h"
#include "model/families/families.h"
#include "offered/core/fail.h"
#include "offered/mask/placement.h"
#include "offered/model/blueprint.h"

namespace grille {
namespace {

void change_sizes(Architecture& model, const io::KeyReader& changes) {
  ModelConfig& config = model.config;
  config.kv_heads = changes["kv_heads"].count(config.kv_heads);
  config.head_dim = changes["head_dim"].count(config.head_dim);
  config.ffn = changes["ffn"].count(config.ffn, 0);
  config.max_length = changes["max_length"].count(config.max_length);
  config.prefix_tokens = changes["prefix_tokens"].count(0, 0);
  check_sizes(config, changes.source());
}

void change_norm(NormSpec& norm, const io::KeyReader& changes) {
  constexpr std::optional<NormKind> kinds[] = {NormKind::rms, NormKind::layer, std::nullopt};
  if (changes["norm"].is_given()) norm.kind = kinds[changes["norm"].choice("rms layer none")];
}

void change_blocks(LayerSpec& layer, const ModelConfig& config, const io::KeyReader& changes) {
  for (ResidualSpec* residual : {&layer.attention_residual, &layer.feed_forward_residual}) {
    change_norm(residual->norm, changes);
    residual->place = changes["norm_place"].choice("before after", residual->place);
    residual->adds = changes["residual"].flag(true);
  }
  FeedForwardSpec& ffn = layer.feed_forward;
  if (changes["activation"].is_given()) ffn.activation = activation_of(changes["activation"], {});
  ffn.gated = changes["gated"].flag(ffn.gated);
  AttentionSpec& attention = layer.attention;
  if (changes["bias"].is_given())
    attention.qkv_bias = attention.output_bias = ffn.bias = changes["bias"].flag();
  attention.horizon = changes["horizon"].count(0);
  attention.gamma = changes["gamma"].list<double>();
  attention.sinks = changes["sinks"].flag(false);
  attention.urpe_reach = changes["urpe_reach"].count(0);
  attention.has_output = changes["attention_output"].flag(true);
  if (!attention.has_output && config.heads * config.head_dim != config.width) {
    fail("{}: without an attention_output, {} heads of {} must make up the width of {}.", changes.source(),
         config.heads, config.head_dim, config.width);
  }
}

// A recipe names one kind of positions, which is either the embedding's or every layer's.
void choose_positions(Architecture& model, const io::KeyReader& name) {
  const size_t kind = name.choice("none learned sinusoidal rope alibi t5");
  model.embedding.positions = static_cast<AbsolutePositions>(kind <= 2 ? kind : 0);
  // Beside waves of height 1, tokens are scaled up as in the first transformer.
  if (model.embedding.positions == AbsolutePositions::sinusoidal)
    model.embedding.scale = std::sqrt(static_cast<float>(model.config.width));
  for (LayerSpec& layer : model.layers) {
    // Those positions were all that told its segments apart.
    if (layer.attention.positions == RelativePositions::transformer_xl) model.config.segments = 0;
    layer.attention.positions = static_cast<RelativePositions>(kind <= 2 ? 0 : kind - 2);
  }
}

void fit_positions(AttentionSpec& attention, const ModelConfig& config, const io::KeyReader& changes) {
  if (attention.positions == RelativePositions::transformer_xl && config.kv_heads != config.heads)
    fail("{}: XLNet's relative positions take no grouped heads.", changes.source());
  attention.t5_bidirectional = changes["t5_bidirectional"].flag(attention.t5_bidirectional);
  if (attention.positions != RelativePositions::rope) return attention.rope_frequencies.clear();
  if (config.head_dim % 2 != 0)
    fail("{}: RoPE rotates pairs, so head_dim must be even, not {}.", changes.source(), config.head_dim);
  if (changes["rope_theta"].is_given() || 2 * std::ssize(attention.rope_frequencies) != config.head_dim)
    attention.rope_frequencies = rope_frequencies(changes["rope_theta"].positive(10000), config.head_dim);
}

// A mask with data lies over the start of a text, which can be no longer.
void change_masks(Architecture& model, const io::KeyReader& changes) {
  ModelConfig& config = model.config;
  std::vector<Mask> own;
  for (const std::string& text : changes["masks"].list<std::string>()) {
    Mask mask = parse_mask(text);
    if (mask.renumbers())
      fail("{}: a model's own mask can have no documents, padding or paths.", changes.source());
    mask.check({.keys = mask.length().value_or(0), .heads = config.heads});
    if (const std::optional<int64_t> length = mask.length()) {
      config.max_length = std::min(config.max_length, *length);
      config.bounded = true;
      mask = masks::placed(mask, 0, *length);
    }
    const auto twin = std::ranges::find(own, mask);
    own.push_back(twin == own.end() ? mask : Mask(*twin));
  }
  if (std::ssize(own) > config.layers)
    fail("{}: there are {} masks for {} layers.", changes.source(), own.size(), config.layers);
  for (int64_t layer = 0; layer < config.layers && !own.empty(); ++layer)
    model.layers[layer].attention.mask = own[layer % own.size()];
}

}  // namespace

void apply_changes(Architecture& model, const io::KeyReader& changes) {
  change_sizes(model, changes);
  change_norm(model.norm, changes);
  if (changes["positions"].is_given()) choose_positions(model, changes["positions"]);
  model.config.bounded = model.embedding.positions == AbsolutePositions::learned;
  for (LayerSpec& layer : model.layers) {
    change_blocks(layer, model.config, changes);
    fit_positions(layer.attention, model.config, changes);
  }
  change_masks(model, changes);
  model.config.predicts = changes["objective"].choice("next_token masked permutation", model.config.predicts);
  if (changes["mask_token"].is_given()) model.config.mask_token = changes["mask_token"].count({}, 0);
  model.config.orders_context = changes["context"].choice("tied ordered", false);
  model.queries_read_final = changes["query_reads"].choice("previous final", false);
  model.config.labels = changes["labels"].list<std::string>();
  if (const size_t values = model.config.label_values.size();
      values > 0 && values != model.config.labels.size())
    fail("{}: there are {} label_values for {} labels.", changes.source(), values,
         model.config.labels.size());
  model.config.pooling = changes["pooling"].choice(poolings, model.config.pooling);
  model.config.problem = changes["problem"].choice(problem_types, Problem::single_label);
  // As in transformers, one output is a number unless the config says more.
  if (model.config.labels.size() == 1 && model.config.problem == Problem::single_label)
    model.config.problem = Problem::regression;
  model.config.has_family_head = changes["family_head"].flag(false);
  if (model.config.has_family_head && !model.classifier) changes["family_head"].refuse_value();
  refuse_unread(changes);
}

}  // namespace grille
