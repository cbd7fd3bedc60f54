#include <algorithm>
#include <deque>
#include <numeric>

#include "core/fail.h"
#include "grille/mask/cache.h"
#include "grille/ops/attention.h"
#include "model/network.h"

namespace grille {
namespace {

// The widest activations exist for this many tokens at a time.
constexpr int64_t ffn_block = 1536;

/// A matrix with its own storage. Rows are one cache line longer than they need be: a stride of many
/// kilobytes would put the same head of every token in a few cache sets.
struct Buffer {
  Buffer(int64_t rows, int64_t columns)
      : storage(Tensor::empty({rows, (columns + 15) / 16 * 16 + 16})),
        view(matrix_of(storage).slice_columns(0, columns)) {}

  Tensor storage;
  Matrix view;
};

/// Where one sequence lies in the batch, and its plans.
struct Span {
  const Sequence* sequence = nullptr;
  int64_t first_token = 0;
  int64_t tokens = 0;
  int64_t cached = 0;
  std::vector<int64_t> outputs;
  std::vector<const Plan*> plans;  // for each layer; the last one's queries are `outputs`
};

class Pass {
 public:
  Pass(const Network& network, std::span<const Sequence> batch) : network_(network), config_(network.config) {
    for (const Sequence& sequence : batch) add(sequence);
  }

  Tensor run() {
    const int64_t tokens = std::ssize(positions_);
    Buffer residual(tokens, config_.width);
    const int64_t most_rows =
        std::max(tokens, std::ssize(output_positions_));  // an output may be asked for twice
    Buffer normed(most_rows, config_.width);
    Buffer queries(most_rows, config_.heads * config_.head_dim);
    Buffer keys_values(tokens, 2 * config_.kv_heads * config_.head_dim);
    Buffer mixed(most_rows, config_.heads * config_.head_dim);
    Buffer wide(std::min(most_rows, ffn_block), network_.layers[0].up.outputs());
    Matrix x = residual.view;
    embed(x);
    std::optional<Rotation> rotation = rotation_for(positions_);
    for (const Span& span : spans_) {
      if (span.sequence->cache != nullptr) span.sequence->cache->extend(span.tokens);
    }

    std::optional<Buffer> wanted;
    for (int64_t index = 0; index < config_.layers; ++index) {
      const Layer& layer = network_.layers[index];
      layer.attention_norm.apply(x, normed.view.slice_rows(0, tokens));
      layer.key_value.apply(normed.view.slice_rows(0, tokens), keys_values.view);
      const Matrix keys = keys_values.view.slice_columns(0, keys_values.view.columns / 2);
      if (layer.key_norm) layer.key_norm->apply(keys, keys);
      if (rotation) rotation->apply(keys);

      // Nothing reads the last layer's other rows.
      if (index + 1 == config_.layers) {
        x = gather_outputs(x, wanted.emplace(std::ssize(output_positions_), config_.width).view);
        layer.attention_norm.apply(x, normed.view.slice_rows(0, x.rows));
        rotation = rotation_for(output_positions_);
      }
      const Matrix q = queries.view.slice_rows(0, x.rows);
      layer.query.apply(normed.view.slice_rows(0, x.rows), q);
      if (layer.query_norm) layer.query_norm->apply(q, q);
      if (rotation) rotation->apply(q);

      attend(index, q, keys_values.view, mixed.view);
      layer.attention_out.add(mixed.view.slice_rows(0, x.rows), x);
      for (int64_t first = 0; first < x.rows; first += ffn_block) {
        feed_forward(layer, x.slice_rows(first, std::min(ffn_block, x.rows - first)), normed.view, wide.view);
      }
      show_states(index, x);
    }
    Tensor states = Tensor::empty({x.rows, config_.width});
    network_.final_norm.apply(x, matrix_of(states));
    return states;
  }

 private:
  void add(const Sequence& sequence) {
    Span span{
        .sequence = &sequence, .first_token = std::ssize(positions_), .tokens = std::ssize(sequence.tokens)};
    if (sequence.cache != nullptr) {
      if (!sequence.cache->fits(config_)) fail("model: the cache was made for a model of another shape.");
      if (std::ranges::any_of(spans_,
                              [&](const Span& other) { return other.sequence->cache == sequence.cache; })) {
        fail("model: two sequences of the batch share one cache.");
      }
      span.cached = sequence.cache->length();
    }
    span.outputs.resize(span.tokens);
    std::iota(span.outputs.begin(), span.outputs.end(), 0);
    if (sequence.outputs) span.outputs = *sequence.outputs;
    const std::vector<Mask>& masks = sequence.masks.empty() ? config_.masks : sequence.masks;
    if (masks.size() != 1 && std::ssize(masks) != config_.layers) {
      fail("model: there are {} masks for {} layers. Give one, or one for each.", masks.size(),
           config_.layers);
    }
    add_positions(span, masks[0]);
    plan(span, masks);
    spans_.push_back(std::move(span));
  }

  void add_positions(const Span& span, const Mask& mask) {
    std::vector<int64_t> own = span.sequence->positions;
    if (own.empty()) {
      own = mask.positions(span.cached + span.tokens);
      own.erase(own.begin(), own.begin() + span.cached);
    }
    if (std::ssize(own) != span.tokens)
      fail("model: there are {} positions for {} tokens.", own.size(), span.tokens);
    for (const int64_t position : own) {
      if (position < 0 || (config_.learned_positions && position >= config_.max_length)) {
        fail("model: it has no position {}; its positions run from 0 to {}.", position,
             config_.max_length - 1);
      }
    }
    for (const int64_t output : span.outputs) {
      if (output < 0 || output >= span.tokens)
        fail("model: output {} is not one of {} tokens.", output, span.tokens);
      output_positions_.push_back(own[output]);
    }
    positions_.insert(positions_.end(), own.begin(), own.end());
  }

  void plan(Span& span, const std::vector<Mask>& masks) {
    const int64_t keys = span.cached + span.tokens;
    std::vector<int64_t> output_index = span.outputs;
    for (int64_t& index : output_index) index += span.cached;
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      const Mask& mask = masks[masks.size() == 1 ? 0 : layer];
      const int64_t twin =
          std::ranges::find(masks, &mask.node(), [](const Mask& other) { return &other.node(); }) -
          masks.begin();
      if (twin == layer && span.cached > 0 && !exact_cuts(mask, keys, config_.heads)[span.cached]) {
        fail(
            "model: under this mask one of the {} cached tokens sees a new one. Truncate the cache to one of "
            "exact_cuts() and run the rest again.",
            span.cached);
      }
      if (layer + 1 == config_.layers) {
        span.plans.push_back(&plans_.emplace_back(
            mask, Extent{std::ssize(output_index), keys, 1, config_.heads, {}, output_index}));
      } else if (twin < layer) {
        span.plans.push_back(span.plans[twin]);
      } else {
        span.plans.push_back(&plans_.emplace_back(mask, Extent{span.tokens, keys, 1, config_.heads}));
      }
    }
  }

  std::optional<Rotation> rotation_for(std::span<const int64_t> positions) const {
    if (network_.rope_frequencies.empty()) return std::nullopt;
    return Rotation(network_.rope_frequencies, positions);
  }

  void embed(Matrix x) const {
    int64_t row = 0;
    for (const Span& span : spans_) {
      for (const Token token : span.sequence->tokens) {
        if (token < 0 || token >= config_.vocab_size) {
          fail("model: the token {} is outside its vocabulary of {}. Is this the model's tokenizer?", token,
               config_.vocab_size);
        }
        const std::span<float> state(x.row(row), x.columns);
        std::ranges::fill(state, 0.0F);
        network_.token_embedding.add_row(token, state);
        if (config_.learned_positions) network_.position_embedding.add_row(positions_[row], state);
        ++row;
      }
    }
  }

  Matrix gather_outputs(ConstMatrix all, Matrix wanted) const {
    int64_t row = 0;
    for (const Span& span : spans_) {
      for (const int64_t output : span.outputs)
        std::copy_n(all.row(span.first_token + output), all.columns, wanted.row(row++));
    }
    return wanted;
  }

  static ConstHeads append_to(Heads cached, ConstHeads fresh) {
    for (int64_t head = 0; head < fresh.heads; ++head) {
      for (int64_t row = 0; row < fresh.length; ++row) {
        std::copy_n(fresh.head(0, head).row(row), fresh.dim,
                    cached.head(0, head).row(cached.length - fresh.length + row));
      }
    }
    return cached;
  }

  void attend(int64_t layer, ConstMatrix q, ConstMatrix keys_values, Matrix out) const {
    std::vector<AttentionProblem> problems;
    const int64_t half = keys_values.columns / 2;
    int64_t first_query = 0;
    for (const Span& span : spans_) {
      const int64_t queries = span.plans[layer]->queries();
      const ConstMatrix own = keys_values.slice_rows(span.first_token, span.tokens);
      AttentionProblem problem{
          .plan = span.plans[layer],
          .q = ConstHeads::side_by_side(q.slice_rows(first_query, queries), config_.heads),
          .k = ConstHeads::side_by_side(own.slice_columns(0, half), config_.kv_heads),
          .v = ConstHeads::side_by_side(own.slice_columns(half, half), config_.kv_heads),
          .out = Heads::side_by_side(out.slice_rows(first_query, queries), config_.heads),
          .scale = network_.layers[layer].scale};
      if (KvCache* cache = span.sequence->cache) {
        problem.k = append_to(cache->keys(layer), problem.k);
        problem.v = append_to(cache->values(layer), problem.v);
      }
      problems.push_back(problem);
      first_query += queries;
    }
    attention(problems);
  }

  void show_states(int64_t layer, ConstMatrix x) const {
    int64_t first = 0;
    for (const Span& span : spans_) {
      const int64_t rows = span.plans[layer]->queries();
      if (span.sequence->on_layer) span.sequence->on_layer(layer, x.slice_rows(first, rows));
      first += rows;
    }
  }

  void feed_forward(const Layer& layer, Matrix x, Matrix normed, Matrix wide) const {
    normed = normed.slice_rows(0, x.rows);
    wide = wide.slice_rows(0, x.rows);
    layer.ffn_norm.apply(x, normed);
    layer.up.apply(normed, wide);
    const Matrix active = wide.slice_columns(0, config_.ffn);
    if (network_.gated) {
      activate(network_.activation, active, wide.slice_columns(config_.ffn, config_.ffn));
    } else {
      activate(network_.activation, active);
    }
    layer.down.add(active, x);
  }

  const Network& network_;
  const ModelConfig& config_;
  std::vector<Span> spans_;
  std::deque<Plan> plans_;
  std::vector<int64_t> positions_;         // of every token
  std::vector<int64_t> output_positions_;  // of the wanted ones
};

}  // namespace

Tensor forward(const Network& network, std::span<const Sequence> batch) {
  return Pass(network, batch).run();
}

}  // namespace grille
