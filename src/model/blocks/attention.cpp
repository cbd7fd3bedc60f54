#include "model/blocks/attention.h"

#include <algorithm>
#include <array>

#include "grille/core/random.h"
#include "model/blocks/positions.h"
#include "offered/kernels/bf16.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// `part` is 0 for the queries, 1 for the keys and 2 for the values.
DensePtr load_qkv(const Loader& loader, int64_t part, bool bias) {
  const ModelConfig& config = loader.config;
  const TensorNames& names = loader.names;
  const int64_t group = config.heads / config.kv_heads;
  const int64_t own = part == 0 ? group : 1;  // heads for each key head
  if (names.fused.empty()) {
    WeightReader::Module module = loader.module(std::array{names.query, names.key, names.value}[part],
                                                own * config.kv_heads * config.head_dim, config.width, bias);
    module.transposed = names.qkv_transposed;
    return loader.weights.dense(module);
  }
  const int64_t runs = names.fused_by_head ? config.kv_heads : 1;
  const int64_t unit = config.kv_heads / runs * config.head_dim;
  std::vector<Projection::Range> ranges(runs);
  for (int64_t run = 0; run < runs; ++run)
    ranges[run] = {(run * (group + 2) + (part == 0 ? 0 : group + part - 1)) * unit, own * unit};
  return loader.weights.dense(loader.module(names.fused, (group + 2) * runs * unit, config.width, bias),
                              ranges);
}

/// `x` with each sequence's remembered states before its rows.
Value with_remembered_states(Pass& pass, int64_t layer, const Value& x) {
  const std::vector<BatchLayout::Span>& spans = pass.layout.spans;
  if (std::ranges::none_of(spans, [](const auto& span) { return span.keys->state_rows().has_value(); }))
    return x;
  std::vector<RowRange> ranges;
  for (const BatchLayout::Span& span : spans) {
    ranges.resize(ranges.size() + span.state_rows);
    for (int64_t row = span.first_row; row < span.first_row + span.rows; ++row)
      ranges.push_back({row, row + 1});
  }
  // The rows that no range fills are constants, so no gradient goes into a memory.
  Value joined = mean_rows(pass.tape, x, std::move(ranges));
  int64_t first = 0;
  for (const BatchLayout::Span& span : spans) {
    span.keys->exchange_states(layer, joined->value.view.slice_rows(first, span.state_rows + span.rows));
    first += span.state_rows + span.rows;
  }
  return joined;
}

/// `weights` is [heads, queries, rows], of which the prefix tokens are left out.
void show_attention(const BatchLayout::Span& span, int64_t layer, const Tensor& weights) {
  const int64_t count = span.rows - span.prefix_rows;
  const int64_t queries = weights.extent(1);
  const float* first = weights.floats().data() + (queries - count) * span.rows + span.prefix_rows;
  span.sequence->on_attention(layer,
                              {first, 1, weights.extent(0), count, count, 0, queries * span.rows, span.rows});
}

}  // namespace

AttentionSetting Attention::shared_tables(const Loader& loader) {
  const AttentionSpec& first = loader.model.layers[0].attention;
  AttentionSetting tables{loader.config.heads, loader.config.kv_heads};
  if (first.positions == RelativePositions::t5) {
    tables.bucket_bias = loader.weights.small(loader.named(loader.names.relative_bias) + ".weight",
                                              {t5_bucket_count, tables.heads}, {.deviation = 1});
    tables.buckets = t5_buckets(first.t5_bidirectional);
  }
  if (first.urpe_reach > 0)
    tables.relative_gain = loader.weights.small(loader.named("relative_gain"),
                                                {tables.heads, 2 * first.urpe_reach + 1}, {1, 0, true});
  return tables;
}

Attention::Attention(const Loader& loader, int64_t layer, AttentionSetting tables)
    : index(layer),
      spec_(loader.model.layers[layer].attention),
      residual_(loader, loader.model.layers[layer].attention_residual, loader.names.attention_norm),
      query_(load_qkv(loader, 0, spec_.qkv_bias)),
      key_(load_qkv(loader, 1, spec_.qkv_bias)),
      value_(load_qkv(loader, 2, spec_.qkv_bias)),
      setting_(std::move(tables)) {
  const ModelConfig& config = loader.config;
  if (spec_.qk_norm) {
    query_norm_ = loader.norm(residual_.spec.norm, loader.names.query_norm, config.head_dim);
    key_norm_ = loader.norm(residual_.spec.norm, loader.names.key_norm, config.head_dim);
  }
  // In inference attention stays in f32, whose sums do not depend on what shares a row's prefix.
  if (loader.weights.is_for_training()) setting_.precision = config.precision;
  setting_.scale = spec_.scale;
  setting_.softcap = spec_.softcap;
  if (spec_.horizon > 0) setting_.stablemask = {spec_.horizon, spec_.gamma};
  if (spec_.positions == RelativePositions::alibi) setting_.alibi = alibi_slopes(config.heads);
  if (spec_.positions == RelativePositions::transformer_xl) relative_.emplace(loader);
  if (spec_.sinks)
    setting_.sinks = loader.weights.small(loader.named("sinks"), {config.heads}, {.is_extra = true});
  if (spec_.has_output)
    residual_.load_end(loader,
                       loader.module(loader.names.attention_out, config.width, config.heads * config.head_dim,
                                     spec_.output_bias),
                       loader.names.attention_out_norm);
}

Value Attention::heads_of(Stream& stream, const Value& projected, const Norm& norm) const {
  Tape& tape = stream.pass->tape;
  Value heads = normalize(tape, projected, norm);
  if (spec_.positions == RelativePositions::rope)
    rotate(tape, heads, stream.rotation(spec_.rope_frequencies));
  return heads;
}

KeysAndValues Attention::keys_and_values(Stream& content, const Value& in, bool with_queries) const {
  const Value all = with_remembered_states(*content.pass, index, in);
  const std::array denses{key_, value_, query_};
  std::vector<Value> projected =
      project_all(content.pass->tape, all, std::span(denses).first(with_queries && all == in ? 3 : 2));
  projected.resize(3);
  KeysAndValues own{heads_of(content, projected[0], key_norm_), projected[1], projected[2]};
  // A cache in bf16 then loses nothing.
  if (content.pass->config.precision == Precision::bf16) {
    for (const Matrix rows : {own.k->value.view, own.v->value.view})
      for_row_blocks(
          rows, [&](int64_t first, int64_t count) { kernels::round_to_bf16(rows.slice_rows(first, count)); });
  }
  return own;
}

AttentionSpan Attention::span_of(const Stream& stream, size_t sequence) const {
  const BatchLayout& layout = stream.pass->layout;
  const Dropout& dropout = stream.pass->dropout;
  const BatchLayout::Span& span = layout.spans[sequence];
  AttentionSpan own{.plan = (stream.is_outputs ? span.output_plans : span.plans)[index],
                    .key_rows = span.state_rows + span.rows,
                    .dropout = dropout.attention_rate};
  if (own.dropout > 0)
    own.seed =
        fold_in(dropout.seeds[sequence], -1 - 2 * index - (stream.is_outputs && layout.has_queries ? 1 : 0));
  for (int64_t row = -span.state_rows; setting_.reads_positions() && row < span.rows; ++row)
    own.positions.push_back(row < 0 ? row : layout.positions[span.first_row + row]);
  return own;
}

void Attention::run(Stream& stream, const Value& in, const KeysAndValues& keys) const {
  Tape& tape = stream.pass->tape;
  const Value q = heads_of(stream, keys.q ? keys.q : project(tape, in, query_), query_norm_);
  if (in != stream.x) tape.release(in);
  if (relative_ && !stream.relative)
    stream.relative = std::make_shared<RelativeScores>(stream, spec_.farthest_distance);

  std::vector<AttentionSpan> spans;
  spans.reserve(stream.pass->layout.spans.size());
  std::vector<std::pair<const BatchLayout::Span*, Tensor>> watched;
  int64_t first_query = 0;
  for (const BatchLayout::Span& span : stream.pass->layout.spans) {
    AttentionSpan own = span_of(stream, spans.size());
    const int64_t queries = own.plan->queries();
    const auto fresh = [&](const Value& all) {
      return all->value.view.slice_rows(span.first_row, span.rows);
    };
    span.keys->supply(tape, index,
                      {q->value.view.slice_rows(first_query, queries), fresh(keys.k), fresh(keys.v)}, own);
    if (span.sequence->on_attention)
      own.weights =
          watched.emplace_back(&span, Tensor::empty({setting_.heads, queries, span.rows})).second.floats();
    first_query += queries;
    stream.pass->visible_pairs += own.plan->visible();
    spans.push_back(std::move(own));
  }
  const Value out =
      relative_ ? stream.relative->attend(tape, *relative_, q, keys.k, keys.v, setting_, std::move(spans))
                : attend(tape, q, keys.k, keys.v, setting_, std::move(spans));
  stream.x = residual_.leave(stream, stream.x, out);
  for (const auto& [span, weights] : watched) show_attention(*span, index, weights);
}

}  // namespace grille
