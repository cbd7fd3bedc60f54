#include "grille/ops/ragged_attention.h"

#include <array>

#include "grille/ops/attention.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// The problems of a batch, with all that they point to.
class Ragged {
 public:
  Ragged(const AttentionSetting& setting, std::vector<AttentionSpan> spans, ConstMatrix bias)
      : setting_(setting), spans_(std::move(spans)) {
    if (setting.bucket_bias) {
      table_ = Tensor::empty({setting.heads, std::ssize(setting.buckets)});
      for_each_bucket([&](int64_t entry, int64_t bucket) {
        table_.floats()[entry] = setting.bucket_bias->value.floats()[bucket];
      });
    }
    terms_.reserve(spans_.size());
    for (AttentionSpan& span : spans_) {
      starts_.push_back(ends_);
      ends_.query += span.plan->queries();
      ends_.key += span.key_rows;
      ends_.pair += setting.heads * span.plan->queries() * span.plan->keys();
      const bool has_terms = setting.reads_positions() || setting.sinks || setting.softcap ||
                             span.dropout > 0 || bias.data != nullptr;
      terms_.push_back(has_terms ? std::optional(terms_of(span)) : std::nullopt);
      const int64_t queries = span.plan->queries();
      const int64_t keys = span.plan->keys();
      if (bias.data != nullptr)
        terms_.back()->bias = {
            bias.data + starts_.back().pair, {1, setting.heads, queries, keys}, {0, queries * keys, keys, 1}};
    }
    if (bias.data != nullptr && (bias.rows != 1 || bias.columns != ends_.pair))
      fail("attention: the bias must be one row of {} numbers.", ends_.pair);
  }

  void forward(const std::array<Matrix, 3>& qkv, Matrix out, bool saves) {
    if (ends_.query != qkv[0].rows || ends_.key != qkv[1].rows || ends_.key != qkv[2].rows)
      fail("attention: the sequences have {} queries and {} keys, not {} and {}.", ends_.query, ends_.key,
           qkv[0].rows, qkv[1].rows);
    if (saves) saved_ = Tensor::empty({ends_.query, 2 * setting_.heads});
    problems_.reserve(spans_.size());
    for (size_t index = 0; index < spans_.size(); ++index) {
      const AttentionSpan& span = spans_[index];
      const bool is_cached = span.keys.data != nullptr;
      if (is_cached && saves) fail("attention: there is no backward pass through a cache.");
      problems_.push_back({.plan = span.plan.get(),
                           .q = query_heads(index, qkv[0]),
                           .k = is_cached ? span.keys : key_heads(index, qkv[1]),
                           .v = is_cached ? span.values : key_heads(index, qkv[2]),
                           .out = query_heads(index, out),
                           .scale = setting_.scale,
                           .terms = terms_[index] ? &*terms_[index] : nullptr,
                           .weights = span.weights,
                           .shared_k = span.shared_keys,
                           .shared_v = span.shared_values,
                           .key_type = span.key_type,
                           .precision = setting_.precision});
      if (saves)
        problems_.back().saved = saved_.floats().subspan(2 * setting_.heads * starts_[index].query,
                                                         2 * setting_.heads * span.plan->queries());
    }
    attention(problems_);
  }

  void backward(Tape& tape, Matrix d_out, const std::array<Matrix, 3>& d_qkv, float* d_bias) {
    const auto size_if_learning = [](const Weight& weight, int64_t size) {
      return weight && weight->learns() ? size : 0;
    };
    const int64_t sinks = size_if_learning(setting_.sinks, setting_.heads);
    const int64_t biases = size_if_learning(setting_.bucket_bias, table_.size());
    const int64_t gains = size_if_learning(setting_.relative_gain,
                                           setting_.relative_gain ? setting_.relative_gain->value.size() : 0);
    const Buffer d_terms = tape.zeros(std::ssize(spans_), sinks + biases + gains);
    const auto solve = [&](int64_t index) {
      const std::span<float> own = row_of(d_terms.view, index);
      attention_backward(
          problems_[index],
          {.out = query_heads(index, d_out),
           .q = query_heads(index, d_qkv[0]),
           .k = key_heads(index, d_qkv[1]),
           .v = key_heads(index, d_qkv[2]),
           .bias = d_bias == nullptr ? std::span<float>()
                                     : std::span(d_bias + starts_[index].pair,
                                                 setting_.heads * spans_[index].plan->queries() *
                                                     spans_[index].plan->keys()),
           .relative_bias = own.subspan(sinks, biases),
           .relative_gain = own.last(gains),
           .sinks = own.first(sinks)});
    };
    // Small sequences get a thread each, and large ones all of them. The bits are the same.
    int64_t work = 0;
    for (const AttentionSpan& span : spans_) work += span.plan->computed();
    std::vector<int64_t> small;
    for (int64_t index = 0; index < std::ssize(spans_); ++index) {
      if (spans_[index].plan->computed() * 4 * thread_count() <= work)
        small.push_back(index);
      else
        solve(index);
    }
    parallel_ranges(std::ssize(small), std::ssize(small) / (8 * thread_count()),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t index = begin; index < end; ++index) solve(small[index]);
                    });

    if (sinks > 0)
      add_column_sums(d_terms.view.slice_columns(0, sinks), setting_.sinks->gradient.floats().data());
    if (gains > 0)
      add_column_sums(d_terms.view.slice_columns(sinks + biases, gains),
                      setting_.relative_gain->gradient.floats().data());
    if (biases == 0) return;
    std::vector<float> d_table(biases);
    add_column_sums(d_terms.view.slice_columns(sinks, biases), d_table.data());
    for_each_bucket([&](int64_t entry, int64_t bucket) {
      setting_.bucket_bias->gradient.floats()[bucket] += d_table[entry];
    });
  }

 private:
  struct Rows {
    int64_t query = 0;
    int64_t key = 0;
    int64_t pair = 0;
  };

  template <class Visit>
  void for_each_bucket(Visit visit) const {
    const int64_t distances = std::ssize(setting_.buckets);
    for (int64_t entry = 0; entry < table_.size(); ++entry)
      visit(entry, setting_.buckets[entry % distances] * setting_.heads + entry / distances);
  }

  ScoreTerms terms_of(AttentionSpan& span) {
    ScoreTerms terms{.softcap = setting_.softcap,
                     .alibi = setting_.alibi,
                     .stablemask = setting_.stablemask,
                     .dropout = span.dropout,
                     .seed = span.seed,
                     .positions = std::move(span.positions)};
    if (setting_.bucket_bias) terms.relative_bias = matrix_of(table_);
    if (setting_.relative_gain) terms.relative_gain = matrix_of(setting_.relative_gain->value);
    if (setting_.sinks)
      terms.sinks.assign(setting_.sinks->value.floats().begin(), setting_.sinks->value.floats().end());
    return terms;
  }

  Heads query_heads(size_t index, Matrix all) const {
    return Heads::side_by_side(all.slice_rows(starts_[index].query, spans_[index].plan->queries()),
                               setting_.heads);
  }

  Heads key_heads(size_t index, Matrix all) const {
    return Heads::side_by_side(all.slice_rows(starts_[index].key, spans_[index].key_rows), setting_.kv_heads);
  }

  AttentionSetting setting_;
  std::vector<AttentionSpan> spans_;
  std::vector<Rows> starts_;
  Rows ends_;
  Tensor table_;  // [heads, 2R + 1]
  Tensor saved_;
  std::vector<std::optional<ScoreTerms>> terms_;
  std::vector<AttentionProblem> problems_;
};

}  // namespace

Value attend(Tape& tape, const Value& q, const Value& k, const Value& v, const AttentionSetting& setting,
             std::vector<AttentionSpan> spans, const Value& bias) {
  Value out = tape.variable(q->rows(), v->columns() / setting.kv_heads * setting.heads);
  const auto ragged = std::make_shared<Ragged>(setting, std::move(spans), bias ? bias->value.view : Matrix());
  ragged->forward({q->value.view, k->value.view, v->value.view}, out->value.view, tape.records());

  tape.record(out, {q, k, v, bias}, {setting.sinks, setting.bucket_bias, setting.relative_gain},
              [&tape, ragged, bias, qkv = std::array{q, k, v}](Buffer& d_out) {
                std::array<Buffer, 3> d;
                for (size_t part = 0; part < 3; ++part)
                  d[part] = tape.buffer(qkv[part]->rows(), qkv[part]->columns());
                Buffer d_bias = bias && bias->tracked ? tape.buffer(1, bias->columns()) : Buffer();
                ragged->backward(tape, d_out.view, {d[0].view, d[1].view, d[2].view}, d_bias.view.data);
                if (d_bias) tape.add_gradient(*bias, std::move(d_bias));
                for (size_t part = 0; part < 3; ++part) tape.add_gradient(*qkv[part], std::move(d[part]));
              });
  return out;
}

}  // namespace grille
