#include <algorithm>

#include "core/fail.h"
#include "grille/core/limits.h"
#include "grille/core/random.h"
#include "model/embedding.h"
#include "model/kept_keys.h"
#include "model/relative_attention.h"
#include "ops/row_blocks.h"

namespace grille {
namespace {

// In inference the widest activations exist for this many tokens at a time.
constexpr int64_t ffn_block = 1536;

/// Rows that go through the layers together: all the tokens, or those of the outputs.
struct Stream {
  Value x;
  bool is_outputs = false;
  std::vector<uint64_t> draws;  // of each row's dropout
  std::optional<Rotation> rotation;
  std::shared_ptr<const RelativeAttention> relative;
};

struct KeysAndValues {
  Value k;
  Value v;
};

class Pass {
 public:
  Pass(Tape& tape, const Network& network, std::span<const Sequence> batch, const Dropout& dropout)
      : tape_(tape), network_(network), config_(network.config), layout_(config_, batch), dropout_(dropout) {
    if (layout_.has_queries && !network.query_embedding)
      fail("model: it has no query stream. Only a permutation model does.");
    const auto has = [&](auto Sequence::* part) {
      return std::ranges::any_of(batch, [&](const Sequence& one) { return one.*part != nullptr; });
    };
    const bool is_relative = network.positions == PositionKind::relative;
    if (has(&Sequence::memory) && (!is_relative || config_.prefix_tokens > 0))
      fail("model: a memory needs XLNet's relative positions, and no prefix tokens.");
    if (has(&Sequence::memory) && network.remembers_part)
      fail("model: its config has a reuse_len, which a memory does not follow. Set that to null.");
    if (has(&Sequence::cache) && (is_relative || layout_.has_queries))
      fail("model: neither XLNet nor a query stream takes a cache.");
    check_memory();
  }

  Value run() {
    Stream content = start(false);
    Stream queries = layout_.has_queries ? start(true) : Stream();
    for (const BatchLayout::Span& span : layout_.spans) {
      if (span.sequence->cache != nullptr) span.sequence->cache->extend(positions_of(span));
    }
    const bool reads_final = layout_.has_queries && network_.queries_read_final;
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      Value in = enter_branch(content.x, network_.layers[layer].attention_norm);
      const KeysAndValues keys = keys_and_values(layer, content, in);
      // Nothing reads the last layer's other rows.
      const bool is_last = layer + 1 == config_.layers && !reads_final;
      if (is_last && (layout_.has_queries || !layout_.wants_all)) {
        if (in != content.x) tape_.release(in);
        in = nullptr;
        if (!layout_.has_queries) content = outputs_of(content);
      }
      if (!is_last || !layout_.has_queries) advance(layer, content, keys, in);
      if (layout_.has_queries && !reads_final) advance(layer, queries, keys, nullptr);
      if (!reads_final) show_states(layer, layout_.has_queries ? queries : content);
    }
    for (const BatchLayout::Span& span : layout_.spans) {
      if (span.sequence->cache != nullptr) span.sequence->cache->finish();
    }
    for (int64_t layer = 0; reads_final && layer < config_.layers; ++layer) {
      advance(layer, queries,
              keys_and_values(layer, content, enter_branch(content.x, network_.layers[layer].attention_norm)),
              nullptr);
      show_states(layer, queries);
    }
    Value states =
        average(normalize(tape_, (layout_.has_queries ? queries : content).x, network_.final_norm));
    if (!network_.head_transform) return states;
    return normalize(
        tape_, activate(tape_, *network_.head_activation, project(tape_, states, network_.head_transform)),
        network_.head_norm);
  }

 private:
  // A tape keeps each layer's states, queries, keys, values, attention and FFN. The last layer may have fewer
  // rows.
  void check_memory() const {
    const double layers = tape_.records() ? static_cast<double>(std::max<int64_t>(1, config_.layers - 1)) : 1;
    const int64_t kept = config_.width + 2 * (config_.heads + config_.kv_heads) * config_.head_dim +
                         (tape_.records() ? config_.width + config_.ffn * (network_.gated ? 2 : 1) : 0);
    double floats = static_cast<double>(kept) * static_cast<double>(layout_.tokens.size());
    const bool is_relative = network_.positions == PositionKind::relative;
    for (const BatchLayout::Span& span : layout_.spans)
      floats += is_relative ? static_cast<double>(config_.heads * span.rows) *
                                  static_cast<double>(span.memory_rows + span.rows)
                            : 0;
    if (4 * layers * floats < 1e8) return;
    check_fits(4 * layers * floats, fmt::format("a batch of {} tokens", layout_.tokens.size()),
               is_relative       ? "XLNet's relative positions take the square of the length."
               : tape_.records() ? "Lower train.batch, and raise train.accumulate."
                                 : "");
  }

  std::span<const int64_t> positions_of(const BatchLayout::Span& span) const {
    return std::span(layout_.positions).subspan(span.first_row, span.rows);
  }

  /// A stream without its states.
  std::pair<Stream, Rows> lay_out(bool is_outputs) {
    Stream stream{.is_outputs = is_outputs};
    Rows rows;
    std::vector<int64_t> counts;
    std::vector<int64_t> turns;
    for (std::vector<int64_t>* each : {&rows.tokens, &rows.positions, &rows.segments, &turns})
      each->reserve(layout_.tokens.size());
    for (const BatchLayout::Span& span : layout_.spans) {
      counts.push_back(is_outputs ? span.outputs : span.rows);
      const bool is_turned_later = turns_in_cache(network_, span.sequence->cache);
      for (int64_t index = 0; index < counts.back(); ++index) {
        const int64_t row = is_outputs ? layout_.output_rows[rows.tokens.size()] : span.first_row + index;
        rows.tokens.push_back(is_outputs ? 0 : layout_.tokens[row]);
        rows.positions.push_back(layout_.positions[row]);
        rows.segments.push_back(layout_.segments[row]);
        turns.push_back(is_turned_later ? 0 : layout_.positions[row]);
        if (dropout_.rate > 0)
          stream.draws.push_back(
              mix(dropout_.seeds[counts.size() - 1], 2 * (row - span.first_row) + (is_outputs ? 1 : 0)));
      }
    }
    if (network_.positions == PositionKind::rope) stream.rotation.emplace(network_.rope_frequencies, turns);
    if (network_.positions == PositionKind::relative)
      stream.relative = std::make_shared<RelativeAttention>(tape_, network_, layout_, rows, counts);
    return {std::move(stream), std::move(rows)};
  }

  /// The query stream starts from one learned vector and the position, never from the token.
  Stream start(bool is_queries) {
    auto [stream, rows] = lay_out(is_queries);
    stream.x = embed(tape_, network_, is_queries ? network_.query_embedding : network_.token_embedding, rows);
    drop(stream, stream.x);
    return std::move(stream);
  }

  Stream outputs_of(const Stream& all) {
    Stream stream = lay_out(true).first;
    std::vector<RowRange> rows;
    for (size_t index = 0; index < layout_.output_rows.size(); ++index) {
      const int64_t row = layout_.output_rows[index];
      rows.push_back({row, row + 1});
      if (!all.draws.empty()) stream.draws[index] = all.draws[row];
    }
    stream.x = mean_rows(tape_, all.x, std::move(rows));
    return stream;
  }

  void drop(Stream& stream, const Value& x) {
    if (dropout_.rate == 0) return;
    for (uint64_t& draw : stream.draws) draw = mix(draw, 0);
    drop_out(tape_, x, dropout_.rate, stream.draws);
  }

  Value enter_branch(const Value& x, const Norm& norm) {
    return network_.norm_after ? x : normalize(tape_, x, norm);
  }

  /// Puts `branch` through `end`, if there is one, and joins it to the stream.
  void leave_branch(Stream& stream, const Value& branch, const Projection& end, const Norm& norm) {
    Value sum;
    if (end && network_.residual && dropout_.rate == 0) {
      sum = project(tape_, branch, end, stream.x);
    } else {
      sum = end ? project(tape_, branch, end) : branch;
      // Attention's backward pass reads its output, so dropout works on a copy.
      if (!end && dropout_.rate > 0)
        sum = add(tape_, tape_.zero_variable(branch->rows(), branch->columns()), branch);
      drop(stream, sum);
      if (network_.residual) sum = add(tape_, stream.x, sum);
    }
    stream.x = network_.norm_after ? normalize(tape_, sum, norm) : sum;
  }

  Value heads_of(const Stream& stream, const Value& in, const Projection& projection, const Norm& norm) {
    Value heads = normalize(tape_, project(tape_, in, projection), norm);
    if (stream.rotation) rotate(tape_, heads, *stream.rotation);
    return heads;
  }

  KeysAndValues keys_and_values(int64_t index, const Stream& content, const Value& in) {
    const Layer& layer = network_.layers[index];
    const Value all = with_memory(tape_, layout_, index, in);
    return {heads_of(content, all, layer.key, layer.key_norm), project(tape_, all, layer.value)};
  }

  const std::shared_ptr<const Plan>& plan_of(const BatchLayout::Span& span, int64_t layer,
                                             const Stream& stream) const {
    return stream.is_outputs ? span.output_plans[layer] : span.plans[layer];
  }

  /// One layer. `in` is what its attention reads of the stream, if that is at hand.
  void advance(int64_t index, Stream& stream, const KeysAndValues& keys, Value in) {
    const Layer& layer = network_.layers[index];
    if (!in) in = enter_branch(stream.x, layer.attention_norm);
    Value q = heads_of(stream, in, layer.query, layer.query_norm);
    if (in != stream.x) tape_.release(in);
    Value bias;
    if (stream.relative) std::tie(q, bias) = stream.relative->terms(layer.relative, q);
    std::vector<Buffer> held;
    std::vector<AttentionSpan> spans;
    spans.reserve(layout_.spans.size());
    std::vector<Tensor> watched;
    int64_t first_query = 0;
    for (const BatchLayout::Span& span : layout_.spans) {
      AttentionSpan own{.plan = plan_of(span, index, stream),
                        .key_rows = span.memory_rows + span.rows,
                        .dropout = dropout_.attention_rate};
      if (own.dropout > 0)
        own.seed = mix(dropout_.seeds[spans.size()],
                       -1 - 2 * index - (stream.is_outputs && layout_.has_queries ? 1 : 0));
      for (int64_t row = -span.memory_rows; layer.attention.reads_positions() && row < span.rows; ++row)
        own.positions.push_back(row < 0 ? row : layout_.positions[span.first_row + row]);
      if (KvCache* cache = span.sequence->cache) {
        const auto fresh = [&](const Value& all) {
          return all->value.view.slice_rows(span.first_row, span.rows);
        };
        held.push_back(attend_to_cache(
            tape_, network_, *cache, index,
            {q->value.view.slice_rows(first_query, own.plan->queries()), fresh(keys.k), fresh(keys.v)}, own));
      }
      if (span.sequence->on_attention)
        own.weights =
            watched.emplace_back(Tensor::empty({config_.heads, own.plan->queries(), span.rows})).floats();
      first_query += own.plan->queries();
      spans.push_back(std::move(own));
    }
    leave_branch(stream, attend(tape_, q, keys.k, keys.v, layer.attention, std::move(spans), bias),
                 layer.attention_out, layer.attention_norm);
    show_attention(index, watched);
    if (config_.ffn > 0) feed_forward_in_blocks(layer, stream);
  }

  void feed_forward(const Layer& layer, Stream& stream) {
    const Value in = enter_branch(stream.x, layer.ffn_norm);
    const Value gate = layer.gate ? project(tape_, in, layer.gate) : nullptr;
    const Value up = project(tape_, in, layer.up);
    if (in != stream.x) tape_.release(in);
    const Value active =
        gate ? activate(tape_, network_.activation, gate, up) : activate(tape_, network_.activation, up);
    leave_branch(stream, active, layer.down, layer.ffn_norm);
    tape_.release(active);
  }

  void feed_forward_in_blocks(const Layer& layer, Stream& stream) {
    const Buffer all = stream.x->value;
    if (tape_.records() || dropout_.rate > 0 || all.view.rows <= ffn_block)
      return feed_forward(layer, stream);
    for (int64_t first = 0; first < all.view.rows; first += ffn_block) {
      const Matrix rows = all.view.slice_rows(first, std::min(ffn_block, all.view.rows - first));
      Stream part{std::make_shared<Variable>(Variable{{all.memory, rows}})};
      feed_forward(layer, part);
      if (part.x->value.view.data != rows.data) copy_rows(rows, part.x->value.view);
    }
  }

  void show_states(int64_t layer, const Stream& stream) const {
    int64_t first = 0;
    for (const BatchLayout::Span& span : layout_.spans) {
      const int64_t rows = stream.is_outputs ? span.outputs : span.rows;
      const int64_t skipped = stream.is_outputs ? 0 : span.prefix_rows;
      if (span.sequence->on_layer)
        span.sequence->on_layer(layer, stream.x->value.view.slice_rows(first + skipped, rows - skipped));
      first += rows;
    }
  }

  void show_attention(int64_t layer, std::span<const Tensor> watched) const {
    for (size_t index = 0; !watched.empty(); ++index) {
      const BatchLayout::Span& span = layout_.spans[index];
      if (!span.sequence->on_attention) continue;
      const int64_t count = span.rows - span.prefix_rows;
      const int64_t queries = watched[0].extent(1);
      const float* first = watched[0].floats().data() + (queries - count) * span.rows + span.prefix_rows;
      span.sequence->on_attention(layer,
                                  {first, 1, config_.heads, count, count, 0, queries * span.rows, span.rows});
      watched = watched.subspan(1);
    }
  }

  Value average(const Value& states) {
    if (std::ranges::none_of(layout_.spans, [](const auto& span) { return span.sequence->averages; }))
      return states;
    std::vector<RowRange> ranges;
    int64_t row = 0;
    for (const BatchLayout::Span& span : layout_.spans) {
      const int64_t step = span.sequence->averages ? span.outputs : 1;
      for (const int64_t end = row + span.outputs; row < end; row += step)
        ranges.push_back({row, row + step});
    }
    return mean_rows(tape_, states, std::move(ranges));
  }

  Tape& tape_;
  const Network& network_;
  const ModelConfig& config_;
  BatchLayout layout_;
  Dropout dropout_;
};

}  // namespace

Value forward(Tape& tape, const Network& network, std::span<const Sequence> batch, const Dropout& dropout) {
  return Pass(tape, network, batch, dropout).run();
}

}  // namespace grille
