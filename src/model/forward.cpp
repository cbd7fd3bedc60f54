#include <algorithm>
#include <cmath>

#include "grille/core/random.h"
#include "model/batch_layout.h"
#include "model/network.h"
#include "model/rope.h"
#include "ops/row_blocks.h"

namespace grille {
namespace {

// In inference the widest activations exist for this many tokens at a time.
constexpr int64_t ffn_block = 1536;

class Pass {
 public:
  Pass(Tape& tape, const Network& network, std::span<const Sequence> batch, const Dropout& dropout)
      : tape_(tape), network_(network), config_(network.config), layout_(config_, batch), dropout_(dropout) {
    for (size_t index = 0; dropout.rate > 0 && index < batch.size(); ++index) {
      for (int64_t row = 0; row < layout_.spans[index].rows; ++row)
        streams_.push_back(mix(dropout.seeds[index], row));
    }
    if (network.positions != PositionKind::rope) return;
    turns_ = layout_.positions;
    for (const BatchLayout::Span& span : layout_.spans) {
      if (turns_in_cache(span)) std::fill_n(turns_.begin() + span.first_row, span.rows, 0);
    }
    rotation_.emplace(network.rope_frequencies, turns_);
  }

  Value run() {
    Value x = embed();
    for (const BatchLayout::Span& span : layout_.spans) {
      if (span.sequence->cache != nullptr) span.sequence->cache->extend(positions_of(span));
    }
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      x = attention_branch(layer, std::move(x));
      if (config_.ffn > 0) x = ffn_in_blocks(network_.layers[layer], x);
      show_states(layer, x->value.view);
    }
    return average(normalize(tape_, x, network_.final_norm));
  }

 private:
  std::span<const int64_t> positions_of(const BatchLayout::Span& span) const {
    return std::span(layout_.positions).subspan(span.first_row, span.rows);
  }

  /// Positions in a cache change as it drops tokens, so its keys are stored unturned.
  bool turns_in_cache(const BatchLayout::Span& span) const {
    const KvCache* cache = span.sequence->cache;
    return network_.positions == PositionKind::rope && cache != nullptr &&
           cache->counting() == CountPositions::in_cache;
  }

  /// Turns the queries in place, and returns a turned copy of the keys.
  ConstHeads turn_in_cache(KvCache& cache, const AttentionSpan& span, Matrix queries) {
    const Rotation& rotation = cache.rotation(network_.rope_frequencies, span.keys.length);
    for (int64_t row = 0; row < queries.rows; ++row)
      rotation.part(span.plan->extent().position_of(0, row), 1).apply(queries.slice_rows(row, 1));
    const Matrix keys =
        turned_keys_.emplace_back(tape_.buffer(span.keys.length, config_.kv_heads * config_.head_dim)).view;
    for (int64_t head = 0; head < config_.kv_heads; ++head)
      copy_rows(keys.slice_columns(head * config_.head_dim, config_.head_dim), span.keys.head(0, head));
    rotation.part(0, keys.rows).apply(keys);
    return ConstHeads::side_by_side(keys, config_.kv_heads);
  }

  Value embed() {
    const std::vector<int64_t>& positions = layout_.positions;
    Value x = std::make_shared<Variable>(Variable{tape_.zeros(std::ssize(positions), config_.width)});
    const auto each_position = [&](auto row_for) {
      std::vector<int64_t> rows(positions.size());
      std::ranges::transform(positions, rows.begin(), row_for);
      return rows;
    };
    const bool sinusoidal = network_.positions == PositionKind::sinusoidal;
    if (sinusoidal) write_sinusoids(x->value.view);
    // Beside waves of height 1, tokens are scaled up as in the first transformer.
    const float scale = sinusoidal ? std::sqrt(static_cast<float>(config_.width)) : 1;
    add_embeddings(tape_, x, network_.token_embedding, layout_.tokens, scale);
    if (network_.position_embedding)
      add_embeddings(tape_, x, network_.position_embedding,
                     each_position([](int64_t position) { return std::max<int64_t>(position, -1); }));
    if (network_.prefix_embedding) {
      add_embeddings(tape_, x, network_.prefix_embedding, each_position([&](int64_t position) {
                       return position < 0 ? position + config_.prefix_tokens : -1;
                     }),
                     scale);
    }
    x = normalize(tape_, x, network_.first_norm);
    drop(x);
    return x;
  }

  void write_sinusoids(Matrix x) const {
    const std::vector<float> frequencies = rope_frequencies(10000, config_.width);
    for_rows(x, [&](int64_t row) {
      for (int64_t column = 0; layout_.positions[row] >= 0 && column < x.columns; ++column) {
        const float angle = static_cast<float>(layout_.positions[row]) * frequencies[column / 2];
        x.row(row)[column] = column % 2 == 0 ? std::sin(angle) : std::cos(angle);
      }
    });
  }

  void drop(const Value& x) {
    if (dropout_.rate == 0) return;
    for (uint64_t& stream : streams_) stream = mix(stream, 0);
    drop_out(tape_, x, dropout_.rate, streams_);
  }

  Value enter_branch(const Value& x, const Norm& norm) {
    return network_.norm_after ? x : normalize(tape_, x, norm);
  }

  /// Puts `branch` through `end`, if there is one, and joins it to the residual `x`.
  Value leave_branch(const Value& x, const Value& branch, const Projection& end, const Norm& norm) {
    Value sum;
    if (end && network_.residual && dropout_.rate == 0) {
      sum = project(tape_, branch, end, x);
    } else {
      sum = end ? project(tape_, branch, end) : branch;
      // Attention's backward pass reads its output, so dropout works on a copy.
      if (!end && dropout_.rate > 0)
        sum = add(tape_, std::make_shared<Variable>(Variable{tape_.zeros(x->rows(), x->columns())}), branch);
      drop(sum);
      if (network_.residual) sum = add(tape_, x, sum);
    }
    return network_.norm_after ? normalize(tape_, sum, norm) : sum;
  }

  Value heads_of(const Value& in, const Projection& projection, const Norm& norm) {
    Value heads = normalize(tape_, project(tape_, in, projection), norm);
    if (rotation_) rotate(tape_, heads, *rotation_);
    return heads;
  }

  /// From here on the rows are the outputs.
  Value keep_outputs(const Value& x) {
    std::vector<RowRange> rows;
    std::vector<int64_t> positions;
    std::vector<uint64_t> streams;
    for (const int64_t row : layout_.output_rows) {
      rows.push_back({row, row + 1});
      if (rotation_) positions.push_back(turns_[row]);
      if (!streams_.empty()) streams.push_back(streams_[row]);
    }
    if (rotation_) rotation_.emplace(network_.rope_frequencies, positions);
    streams_ = std::move(streams);
    return mean_rows(tape_, x, std::move(rows));
  }

  Value attention_branch(int64_t index, Value x) {
    const Layer& layer = network_.layers[index];
    Value in = enter_branch(x, layer.attention_norm);
    const Value k = heads_of(in, layer.key, layer.key_norm);
    const Value v = project(tape_, in, layer.value);
    // Nothing reads the last layer's other rows.
    if (index + 1 == config_.layers && !layout_.wants_all) {
      if (in != x) tape_.release(in);
      x = keep_outputs(x);
      in = enter_branch(x, layer.attention_norm);
    }
    const Value q = heads_of(in, layer.query, layer.query_norm);
    if (in != x) tape_.release(in);
    return leave_branch(x,
                        attend(tape_, q, k, v, layer.attention,
                               spans_for(index, q->value.view, k->value.view, v->value.view)),
                        layer.attention_out, layer.attention_norm);
  }

  ConstHeads append_to(Heads cached, ConstMatrix rows) const {
    const ConstHeads fresh = ConstHeads::side_by_side(rows, config_.kv_heads);
    for (int64_t head = 0; head < fresh.heads; ++head) {
      for (int64_t row = 0; row < fresh.length; ++row)
        std::copy_n(fresh.head(0, head).row(row), fresh.dim,
                    cached.head(0, head).row(cached.length - fresh.length + row));
    }
    return cached;
  }

  std::vector<AttentionSpan> spans_for(int64_t layer, Matrix queries, ConstMatrix keys, ConstMatrix values) {
    turned_keys_.clear();
    std::vector<AttentionSpan> spans;
    spans.reserve(layout_.spans.size());
    for (const BatchLayout::Span& span : layout_.spans) {
      AttentionSpan own{.plan = span.plans[layer], .key_rows = span.rows, .dropout = dropout_.attention_rate};
      if (own.dropout > 0) own.seed = mix(dropout_.seeds[spans.size()], -1 - layer);
      std::span<const int64_t> positions = positions_of(span);
      if (KvCache* cache = span.sequence->cache) {
        own.keys = append_to(cache->keys(layer), keys.slice_rows(span.first_row, span.rows));
        own.values = append_to(cache->values(layer), values.slice_rows(span.first_row, span.rows));
        positions = cache->positions(layer);
        if (turns_in_cache(span))
          own.keys = turn_in_cache(*cache, own, queries.slice_rows(0, own.plan->queries()));
      }
      queries = queries.slice_rows(own.plan->queries(), queries.rows - own.plan->queries());
      if (network_.layers[layer].attention.reads_positions())
        own.positions.assign(positions.begin(), positions.end());
      spans.push_back(std::move(own));
    }
    return spans;
  }

  Value ffn_branch(const Layer& layer, const Value& x) {
    const Value in = enter_branch(x, layer.ffn_norm);
    const Value gate = layer.gate ? project(tape_, in, layer.gate) : nullptr;
    const Value up = project(tape_, in, layer.up);
    if (in != x) tape_.release(in);
    const Value active =
        gate ? activate(tape_, network_.activation, gate, up) : activate(tape_, network_.activation, up);
    Value out = leave_branch(x, active, layer.down, layer.ffn_norm);
    tape_.release(active);
    return out;
  }

  Value ffn_in_blocks(const Layer& layer, const Value& x) {
    if (tape_.records() || dropout_.rate > 0 || x->rows() <= ffn_block) return ffn_branch(layer, x);
    for (int64_t first = 0; first < x->rows(); first += ffn_block) {
      const Matrix rows = x->value.view.slice_rows(first, std::min(ffn_block, x->rows() - first));
      const Value out = ffn_branch(layer, std::make_shared<Variable>(Variable{{x->value.memory, rows}}));
      if (out->value.view.data != rows.data) copy_rows(rows, out->value.view);
    }
    return x;
  }

  void show_states(int64_t layer, ConstMatrix x) const {
    int64_t first = 0;
    for (const BatchLayout::Span& span : layout_.spans) {
      const int64_t rows = span.plans[layer]->queries();
      const int64_t skipped = layer + 1 < config_.layers ? span.prefix_rows : 0;
      if (span.sequence->on_layer)
        span.sequence->on_layer(layer, x.slice_rows(first + skipped, rows - skipped));
      first += rows;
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
  std::vector<uint64_t> streams_;  // of each row's dropout
  std::vector<int64_t> turns_;     // of each row under RoPE
  std::optional<Rotation> rotation_;
  std::vector<Buffer> turned_keys_;
};

}  // namespace

Value forward(Tape& tape, const Network& network, std::span<const Sequence> batch, const Dropout& dropout) {
  return Pass(tape, network, batch, dropout).run();
}

}  // namespace grille
