// One pass of five products for each stripe and chunk, with P the softmax and M the dropout and gain:
//
//   S  = K Q^T           dW = V dO^T          dS = P * (M * dW - delta)
//   dV += (P * M) dO     dK += scale dS Q     dQ += scale dS^T K

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "grille/core/tensor.h"
#include "grille/core/threads.h"
#include "kernels/schedule.h"
#include "offered/core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention_backward.cpp"
#include <hwy/foreach_target.h>

#include "kernels/paired-inl.h"
#include "kernels/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

constexpr int width = 2 * lanes;
// dK and dV have a head's columns in the lanes. Their register tile is 24 of 32 vectors, or 12 of 16.
constexpr int most_spread_vectors = vector_registers == 32 ? 4 : 2;
constexpr int tile_keys = 6;

HWY_INLINE void copy_row(const float* from, int64_t columns, float* to) {
  for (int64_t d = 0; d < columns; d += lanes) store(load_first(from + d, columns - d), to + d);
}

/// The rows of dK or dV that a chunk names.
struct GradientRows {
  Matrix matrix;
  const Chunk& chunk;
  int32_t origin;

  HWY_INLINE float* operator[](int key) const { return matrix.row(chunk.slots[key] - origin); }
};

// out[key] += the sum over queries of pairs[key, query] * rows[query], for some keys and columns.
template <int keys, int vectors>
HWY_NOINLINE void accumulate_tile(const float* pairs, ConstMatrix rows, const GradientRows& out,
                                  int first_key, int64_t column) {
  Vector sums[keys][vectors];
#pragma GCC unroll 24
  for (int at = 0; at < keys * vectors; ++at) sums[at / vectors][at % vectors] = zero();
  float* targets[keys];
#pragma GCC unroll 6
  for (int key = 0; key < keys; ++key) {
    targets[key] = out[first_key + key] + column;
#pragma GCC unroll 4
    for (int n = 0; n < vectors; ++n) __builtin_prefetch(targets[key] + n * lanes, 1);
  }
  for (int64_t query = 0; query < rows.rows; ++query) {
    Vector row[vectors];
#pragma GCC unroll 4
    for (int n = 0; n < vectors; ++n) row[n] = load(rows.row(query) + column + n * lanes);
#pragma GCC unroll 6
    for (int key = 0; key < keys; ++key) {
      const Vector factor = splat(pairs[(first_key + key) * width + query]);
#pragma GCC unroll 4
      for (int n = 0; n < vectors; ++n) sums[key][n] = hn::MulAdd(factor, row[n], sums[key][n]);
    }
  }
#pragma GCC unroll 24
  for (int at = 0; at < keys * vectors; ++at) {
    float* total = targets[at / vectors] + at % vectors * lanes;
    store(hn::Add(load(total), sums[at / vectors][at % vectors]), total);
  }
}

template <int vectors>
int64_t accumulate_columns(const float* pairs, ConstMatrix rows, const GradientRows& out, int64_t column) {
  for (; column + vectors * lanes <= rows.columns; column += vectors * lanes) {
    int key = 0;
    for (; key + tile_keys <= out.chunk.count; key += tile_keys)
      accumulate_tile<tile_keys, vectors>(pairs, rows, out, key, column);
    for (; key + 2 <= out.chunk.count; key += 2) accumulate_tile<2, vectors>(pairs, rows, out, key, column);
    if (key < out.chunk.count) accumulate_tile<1, vectors>(pairs, rows, out, key, column);
  }
  return column;
}

// `careful` keeps a query's NaN from the keys that it does not see.
void accumulate_keys(const float* pairs, ConstMatrix rows, const GradientRows& out, bool careful) {
  if (!careful) {
    const int64_t column =
        accumulate_columns<2>(pairs, rows, out, accumulate_columns<most_spread_vectors>(pairs, rows, out, 0));
    accumulate_columns<1>(pairs, rows, out, column);
    return;
  }
  for (int key = 0; key < out.chunk.count; ++key) {
    for (int64_t d = 0; d < rows.columns; d += lanes) {
      Vector sum = zero();
      for (int64_t query = 0; query < rows.rows; ++query) {
        if ((out.chunk.seen_by[key] >> query & 1) != 0)
          sum = hn::MulAdd(splat(pairs[key * width + query]), load(rows.row(query) + d), sum);
      }
      store(hn::Add(load(out[key] + d), sum), out[key] + d);
    }
  }
}

/// A task's keys in slot order, side by side, and their gradients. Rows are padded to whole vectors, and in
/// bf16 all is padded to whole squares.
struct KeyBlock {
  KeyBlock(const HeadJob& job, int32_t first, int32_t last)
      : begin(first), end(last), key_at(job.pattern->key_at) {
    const int64_t keys = end - begin;
    const int64_t room = job.in_bf16 ? round_up(keys, square_side) : keys;
    const int64_t key_stride = round_up(job.k.columns, job.in_bf16 ? square_side : lanes);
    const int64_t value_stride = round_up(job.v.columns, job.in_bf16 ? square_side : lanes);
    thread_local Tensor storage;  // kept, since fresh pages cost as much as a short task
    const int64_t floats = room * (key_stride + value_stride);
    if (const int64_t size = (job.in_bf16 ? 3 : 2) * floats; storage.size() < size)
      storage = Tensor::empty({size});
    k = d_k = {storage.floats().data(), keys, job.k.columns, key_stride};
    v = d_v = {k.row(room), keys, job.v.columns, value_stride};
    d_k.data += floats;
    d_v.data += floats;
    std::fill_n(d_k.data, floats, 0.0F);
    if (job.in_bf16) std::fill_n(k.data, room * key_stride, 0.0F);
    for (int64_t row = 0; row < keys; ++row) {
      copy_row(job.k.row(key_of(row)), k.columns, k.row(row));
      copy_row(job.v.row(key_of(row)), v.columns, v.row(row));
    }
    keys_are_finite = all_finite(k.data, keys * key_stride);
    if (!job.in_bf16) return;
    auto* next = reinterpret_cast<Pair*>(d_k.data + floats);
    const auto paired = [&](Matrix rows, bool transposed) {
      pair_keys(keys, rows.columns, [&](int64_t row) { return rows.row(row); }, transposed, next);
      return PairedKeys{std::exchange(next, next + room * rows.stride / 2), rows.columns, begin};
    };
    paired_k = paired(k, false);
    paired_v = paired(v, false);
    transposed_k = paired(k, true);
  }

  int64_t key_of(int64_t row) const { return key_at.empty() ? begin + row : key_at[begin + row]; }

  void write(Matrix gradient, float factor, Matrix to) const {
    for (int64_t row = 0; row < gradient.rows; ++row) {
      for (int64_t d = 0; d < to.columns; d += lanes) {
        store_first(hn::Mul(load(gradient.row(row) + d), splat(factor)), to.row(key_of(row)) + d,
                    to.columns - d);
      }
    }
  }

  int32_t begin;
  int32_t end;
  std::span<const int32_t> key_at;
  Matrix k;
  Matrix v;
  Matrix d_k;  // without the scale
  Matrix d_v;
  bool keys_are_finite;
  PairedKeys paired_k{};
  PairedKeys paired_v{};
  PairedKeys transposed_k{};
};

/// A task's share of the gradients of one head's relative tables.
struct TableSums {
  std::vector<double> bias;
  std::vector<double> gain;
};

class BackwardStripe {
 public:
  BackwardStripe(const HeadGradient& head, const Stripe& stripe, const KeyBlock& block, TableSums& tables)
      : head_(head),
        job_(head.forward),
        stripe_(stripe),
        block_(block),
        tables_(tables),
        terms_(job_.terms, stripe) {}

  void run() {
    load_rows();
    std::fill_n(d_queries_, round_up(job_.q.columns, half_side) * width, 0.0F);
    if (job_.in_bf16) return run_in_bf16();
    const Vector keep[2] = {splat(1), splat(1)};
    for (KeyCursor cursor(stripe_, block_.begin, block_.end); cursor.next(chunk_);) {
      const ChunkRows keys{block_.k, chunk_.slots, block_.begin};
      const ChunkRows values{block_.v, chunk_.slots, block_.begin};
      // Lanes past the last row must add nothing.
      const int first_partial = stripe_.rows < width ? 0 : chunk_.first_partial;
      dot_chunk<2>(chunk_, keys, queries_, values, weights_);
      if (job_.terms.changes_scores()) terms_.change_scores(chunk_, weights_, slopes_);
      finish_weights<2>(chunk_, first_partial, largest_, reciprocal_, weights_);
      dot_chunk<2>(chunk_, values, d_outputs_, keys, d_scores_);
      differentiate(first_partial);
      accumulate_keys(weights_, d_output_rows_, {block_.d_v, chunk_, block_.begin}, !rows_are_finite_);
      accumulate_keys(d_scores_, query_rows_, {block_.d_k, chunk_, block_.begin}, !rows_are_finite_);
      (block_.keys_are_finite ? mix_chunk<2, false> : mix_chunk<2, true>)(chunk_, keys, d_scores_, keep,
                                                                          d_queries_);
    }
  }

  void add_d_q() {
    float* rows[width];
    for (int lane = 0; lane < width; ++lane) rows[lane] = query_rows_.row(lane);
    const int64_t dim = job_.q.columns;
    for (int n = 0; n * lanes < stripe_.rows; ++n)
      lanes_to_rows(&d_queries_[n * lanes], width, splat(job_.scale), &rows[n * lanes], dim);
    for (int lane = 0; lane < stripe_.rows; ++lane) {
      float* total = head_.d_q.row(stripe_.query_row(lane));
      for (int64_t d = 0; d < dim; d += lanes)
        store_first(hn::Add(load_first(total + d, dim - d), load(rows[lane] + d)), total + d, dim - d);
    }
  }

 private:
  // What is not finite takes f32's careful products, which keep it from the pairs that are hidden.
  HWY_NOINLINE void run_in_bf16() {
    alignas(64)
        Pair queries[2][most_head_dim * half_side];  // for the sums over the dim, and over the queries
    alignas(64) Pair d_outputs[2][most_head_dim * half_side];
    pair_rows({queries_, job_.q.columns, width, width}, queries[0]);
    pair_rows({d_outputs_, job_.v.columns, width, width}, d_outputs[0]);
    pair_queries(query_rows_, queries[1]);
    pair_queries(d_output_rows_, d_outputs[1]);
    const Vector keep[2] = {splat(1), splat(1)};
    for (KeyCursor cursor(stripe_, block_.begin, block_.end); cursor.next_run(chunk_, square_side);) {
      const int first_partial = stripe_.rows < width ? 0 : chunk_.first_partial;
      dot_paired(chunk_, block_.paired_k, queries[0], job_.scale * log2_e, weights_);
      if (job_.terms.changes_scores()) terms_.change_scores(chunk_, weights_, slopes_);
      finish_weights<2>(chunk_, first_partial, largest_, reciprocal_, weights_);
      dot_paired(chunk_, block_.paired_v, d_outputs[0], 1, d_scores_);
      differentiate(first_partial);
      if (const int64_t first = chunk_.slots[0] - block_.begin; rows_are_finite_) {
        accumulate_paired(weights_, d_outputs[1], block_.d_v.slice_rows(first, chunk_.count));
        accumulate_paired(d_scores_, queries[1], block_.d_k.slice_rows(first, chunk_.count));
      } else {
        accumulate_keys(weights_, d_output_rows_, {block_.d_v, chunk_, block_.begin}, true);
        accumulate_keys(d_scores_, query_rows_, {block_.d_k, chunk_, block_.begin}, true);
      }
      if (block_.keys_are_finite)
        mix_paired(chunk_, block_.transposed_k, d_scores_, d_queries_);
      else
        mix_chunk<2, true>(chunk_, {block_.k, chunk_.slots, block_.begin}, d_scores_, keep, d_queries_);
    }
  }

  void load_rows() {
    const int64_t key_stride = round_up(job_.k.columns, lanes);
    const int64_t value_stride = round_up(job_.v.columns, lanes);
    query_rows_ = {row_storage_, stripe_.rows, key_stride, key_stride};
    d_output_rows_ = {query_rows_.row(width), stripe_.rows, value_stride, value_stride};
    float numbers[3][width];
    for (int lane = 0; lane < width; ++lane) {
      const int64_t row = stripe_.query_row(lane);

      numbers[0][lane] = job_.totals[row].largest;
      numbers[1][lane] = job_.totals[row].total;
      numbers[2][lane] = head_.delta[row];
      if (lane >= stripe_.rows) continue;
      copy_row(job_.q.row(row), job_.q.columns, query_rows_.row(lane));
      copy_row(head_.d_out.row(row), head_.d_out.columns, d_output_rows_.row(lane));
    }
    rows_are_finite_ = all_finite(query_rows_.data, stripe_.rows * key_stride) &&
                       all_finite(d_output_rows_.data, stripe_.rows * value_stride);
    stripe_.pack<2>(job_.q, job_.in_bf16 ? 1 : job_.scale * log2_e, queries_);
    stripe_.pack<2>(head_.d_out, 1, d_outputs_);
    stripe_.prefetch(head_.d_q);
    for (int n = 0; n < 2; ++n) {
      largest_[n] = load(&numbers[0][n * lanes]);
      reciprocal_[n] = reciprocal_of(load(&numbers[1][n * lanes]));
      delta_[n] = load(&numbers[2][n * lanes]);
    }
  }

  void multiply(const float* left, const float* right, float* out) const {
    for (int at = 0; at < chunk_.count * width; at += lanes)
      store(hn::Mul(load(left + at), load(right + at)), out + at);
  }

  // From P and dW to P * M and the gradient of the scaled products, with the terms' gradients on the way.
  HWY_NOINLINE void differentiate(int first_partial) {
    terms_.drop(chunk_, d_scores_);
    if (!tables_.gain.empty()) {
      alignas(64) float d_gain[chunk_keys * width];
      multiply(weights_, d_scores_, d_gain);
      fill_hidden<2>(chunk_, first_partial, 0, d_gain);
      terms_.add_to_table(chunk_, d_gain, tables_.gain);
    }
    terms_.apply_gain(chunk_, d_scores_);
    for (int key = 0; key < chunk_.count; ++key) {
#pragma GCC unroll 2
      for (int n = 0; n < 2; ++n) {
        const int at = key * width + n * lanes;
        store(hn::Mul(load(&weights_[at]), hn::Sub(load(&d_scores_[at]), delta_[n])), &d_scores_[at]);
      }
    }
    fill_hidden<2>(chunk_, first_partial, 0, d_scores_);
    if (!tables_.bias.empty()) terms_.add_to_table(chunk_, d_scores_, tables_.bias);
    if (head_.d_bias.data != nullptr) terms_.add_to_pairs(chunk_, d_scores_, head_.d_bias);
    if (job_.terms.softcap != 0) {
      multiply(d_scores_, slopes_, d_scores_);
      fill_hidden<2>(chunk_, first_partial, 0, d_scores_);
    }
    terms_.drop(chunk_, weights_);
    terms_.apply_gain(chunk_, weights_);
  }

  const HeadGradient& head_;
  const HeadJob& job_;
  const Stripe& stripe_;
  const KeyBlock& block_;
  TableSums& tables_;
  StripeTerms<2> terms_;
  Chunk chunk_;
  Matrix query_rows_;
  Matrix d_output_rows_;
  bool rows_are_finite_ = true;
  Vector largest_[2];
  Vector reciprocal_[2];
  Vector delta_[2];
  alignas(64) float weights_[chunk_keys * width];
  alignas(64) float d_scores_[chunk_keys * width];
  alignas(64) float slopes_[chunk_keys * width];
  alignas(64) float queries_[most_head_dim * width];
  alignas(64) float d_outputs_[most_head_dim * width];
  alignas(64) float d_queries_[most_head_dim * width];
  alignas(64) float row_storage_[2 * most_head_dim * width];
};

// Tiles go last to first: under a causal mask all blocks then start at the same tile, and each stays one
// step behind the block before it.
bool run_head(const HeadGradient& head, const KeyBlock& block, Schedule& schedule, int64_t group,
              int64_t index) {
  const Pattern& pattern = *head.forward.pattern;
  const HeadTerms& terms = head.forward.terms;
  const int64_t number = block.begin / schedule.block_keys();
  TableSums tables{std::vector<double>(head.d_relative_bias != nullptr ? terms.relative_bias.size() : 0),
                   std::vector<double>(head.d_relative_gain != nullptr ? terms.relative_gain.size() : 0)};
  const Schedule::Tiles tiles = schedule.tiles(pattern, number);
  for (int64_t at = tiles.end - 1; at >= tiles.begin; --at) {
    const Pattern::Tile& tile = pattern.tiles[at];
    const auto segments = pattern.segments_of(tile);
    const auto next = std::ranges::upper_bound(segments, block.begin, {}, &Pattern::Segment::end);
    if (next == segments.end() || next->begin >= block.end) continue;
    int64_t blocks_before = number;  // up to the last earlier one that this tile sees
    if (next->begin >= block.begin)
      blocks_before = next == segments.begin() ? 0 : ((next - 1)->end - 1) / schedule.block_keys() + 1;
    if (at > tiles.begin) {
      const Stripe coming{pattern, pattern.tiles[at - 1], 0, pattern.tiles[at - 1].rows};
      coming.prefetch(head.forward.q);
      coming.prefetch(head.d_out);
    }
    Schedule::Turn& turn = schedule.tile_turn(group, index, at);
    for (int first = 0; first < tile.rows; first += width) {
      const Stripe stripe{pattern, tile, first, std::min(width, tile.rows - first)};
      BackwardStripe work(head, stripe, block, tables);
      work.run();
      if (!schedule.wait(turn, blocks_before)) return false;
      work.add_d_q();
    }
    Schedule::pass(turn, number);
  }
  if (tables.bias.empty() && tables.gain.empty()) return true;
  if (!schedule.wait(schedule.table_turn(group, index), number)) return false;
  for (size_t entry = 0; entry < tables.bias.size(); ++entry)
    head.d_relative_bias[entry] += tables.bias[entry];
  for (size_t entry = 0; entry < tables.gain.size(); ++entry)
    head.d_relative_gain[entry] += tables.gain[entry];
  Schedule::pass(schedule.table_turn(group, index), number);
  return true;
}

}  // namespace

void run_block(const GroupGradient& gradient, Schedule& schedule, int64_t group, int64_t number) {
  const HeadJob& job = gradient.heads[0].forward;
  std::optional<TileScope> scope;
  if (job.in_bf16) scope.emplace();
  const int64_t begin = number * schedule.block_keys();
  const KeyBlock block(job, static_cast<int32_t>(begin),
                       static_cast<int32_t>(std::min(job.k.rows, begin + schedule.block_keys())));
  for (int64_t index = 0; index < std::ssize(gradient.heads); ++index) {
    if (!run_head(gradient.heads[index], block, schedule, group, index)) return;
  }
  block.write(block.d_k, job.scale, gradient.d_k);
  block.write(block.d_v, 1, gradient.d_v);
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(run_block);

void attend_backward(std::span<const GroupGradient> groups) {
  if (groups.empty()) return;
  Schedule schedule(groups);
  // A band of groups goes block by block. Threads then work on different groups, and seldom wait; and the
  // band is narrow enough that its queries stay in cache from one block to the next.
  const int64_t band = 2 * thread_count();
  parallel_for(schedule.blocks() * std::ssize(groups), [&](int64_t task) {
    const int64_t first = task / (band * schedule.blocks()) * band;
    const int64_t members = std::min(band, std::ssize(groups) - first);
    const int64_t within = task - first * schedule.blocks();
    const int64_t group = first + within % members;
    try {
      HWY_DYNAMIC_DISPATCH(run_block)(groups[group], schedule, group, within / members);
    } catch (...) {
      schedule.give_up();
      throw;
    }
  });
}

}  // namespace grille::kernels
#endif
