#include "offered/kernels/attention.h"

#include <algorithm>
#include <limits>
#include <numbers>
#include <optional>
#include <vector>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/paired-inl.h"
#include "kernels/terms-inl.h"

#ifndef GRILLE_HELD_KEYS
#define GRILLE_HELD_KEYS
namespace grille::kernels {

/// A head's keys and values, copied in the order of their slots. Both are null if it reads the originals.
struct HeldKeys {
  float* k = nullptr;  // in bf16 they are squares
  float* v = nullptr;
};

}  // namespace grille::kernels
#endif

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

/// The online softmax of one stripe.
template <int vectors>
class ForwardStripe {
 public:
  ForwardStripe(const HeadJob& job, HeldKeys held, const Stripe& stripe)
      : job_(job), held_(held), stripe_(stripe), terms_(job.terms, stripe) {}

  void run() {
    stripe_.pack<vectors>(job_.q, job_.in_bf16 ? 1 : job_.scale * log2_e, queries_);
    if (job_.in_bf16) pair_rows({queries_, job_.q.columns, width, width}, paired_queries_);
    stripe_.prefetch(job_.out);
    accumulate<false>();
    if (!all_finite(output_, job_.v.columns * width)) accumulate<true>();
    write_output();
    if (job_.weights != nullptr) write_weights();
  }

 private:
  static constexpr int width = vectors * lanes;

  // Z joins the softmax as one more key, which has no value. Without it the largest score starts from the
  // lowest float: subtracting minus infinity from a hidden score would give NaN.
  void start_softmax() {
    constexpr float lowest = std::numeric_limits<float>::lowest();
    float largest[width];
    float total[width];
    for (int lane = 0; lane < width; ++lane) {
      const double log2_z =
          job_.log_z == nullptr ? lowest : job_.log_z[stripe_.query_row(lane)] * std::numbers::log2e;
      largest[lane] = log2_z <= lowest ? lowest : static_cast<float>(log2_z);
      total[lane] = log2_z <= lowest ? 0 : 1;
    }
    for (int n = 0; n < vectors; ++n) {
      largest_[n] = load(&largest[n * lanes]);
      total_[n] = load(&total[n * lanes]);
    }
  }

  bool next_chunk(KeyCursor& cursor) {
    return job_.in_bf16 ? cursor.next_run(chunk_, square_side) : cursor.next(chunk_);
  }

  ChunkRows rows_of(ConstMatrix original, const float* held) const {
    if (held == nullptr || job_.in_bf16) return {original, chunk_.keys};
    return {{held, original.rows, original.columns, original.columns}, chunk_.slots};
  }

  void score() {
    if (job_.in_bf16) {
      dot_paired(chunk_, {reinterpret_cast<const Pair*>(held_.k), job_.k.columns}, paired_queries_,
                 job_.scale * log2_e, scores_);
    } else {
      dot_chunk<vectors>(chunk_, rows_of(job_.k, held_.k), queries_, rows_of(job_.v, held_.v), scores_);
    }
    if (job_.terms.changes_scores()) terms_.change_scores(chunk_, scores_, nullptr);
  }

  template <bool careful>
  void accumulate() {
    std::fill_n(output_, round_up(job_.v.columns, half_side) * width, 0.0F);
    start_softmax();
    for (KeyCursor cursor(stripe_); next_chunk(cursor);) {
      score();
      fill_hidden<vectors>(chunk_, chunk_.first_partial, -std::numeric_limits<float>::infinity(), scores_);
      weigh();
      terms_.drop(chunk_, scores_);
      terms_.apply_gain(chunk_, scores_);
      if (job_.in_bf16 && !careful) {
        for (int at = 0; at < job_.v.columns * vectors; ++at)
          store(hn::Mul(load(&output_[at * lanes]), decay_[at % vectors]), &output_[at * lanes]);
        mix_paired(chunk_, {reinterpret_cast<const Pair*>(held_.v), job_.v.columns}, scores_, output_);
      } else {
        mix_chunk<vectors, careful>(chunk_, rows_of(job_.v, held_.v), scores_, decay_, output_);
      }
    }
  }

  // Turns the chunk's scores into weights relative to the largest score so far.
  HWY_NOINLINE void weigh() {
    const int count = chunk_.count;
    Vector largest[vectors];
    Vector other[vectors];  // a second chain, to hide the latency of the maximum
    Vector total[vectors];
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) {
      largest[n] = other[n] = largest_[n];
      total[n] = zero();
    }
    for (int low = 0, high = count - 1; low <= high; ++low, --high) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) {
        largest[n] = hn::Max(load(&scores_[low * width + n * lanes]), largest[n]);
        other[n] = hn::Max(load(&scores_[high * width + n * lanes]), other[n]);
      }
    }
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) largest[n] = hn::Max(largest[n], other[n]);
    for (int key = 0; key < count; ++key) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) {
        float* at = &scores_[key * width + n * lanes];
        const Vector weight = exp2(hn::Sub(load(at), largest[n]));
        total[n] = hn::Add(total[n], weight);
        store(weight, at);
      }
    }
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) {
      decay_[n] = exp2(hn::Sub(largest_[n], largest[n]));
      total_[n] = hn::MulAdd(total_[n], decay_[n], total[n]);
      largest_[n] = largest[n];
    }
  }

  void write_output() {
    float spare[most_head_dim];
    float* rows[width];
    for (int lane = 0; lane < width; ++lane)
      rows[lane] = lane < stripe_.rows ? job_.out.row(stripe_.query_row(lane)) : spare;
    float largest[width];
    float total[width];
    for (int n = 0; n < vectors; ++n) {
      lanes_to_rows(&output_[n * lanes], width, reciprocal_of(total_[n]), &rows[n * lanes], job_.v.columns);
      store(largest_[n], &largest[n * lanes]);
      store(total_[n], &total[n * lanes]);
    }
    for (int lane = 0; job_.totals != nullptr && lane < stripe_.rows; ++lane) {
      job_.totals[stripe_.query_row(lane)] = {largest[lane], total[lane]};
    }
  }

  void write_weights() {
    Vector reciprocal[vectors];
    for (int n = 0; n < vectors; ++n) reciprocal[n] = reciprocal_of(total_[n]);
    for (KeyCursor cursor(stripe_); next_chunk(cursor);) {
      score();
      finish_weights<vectors>(chunk_, chunk_.first_partial, largest_, reciprocal, scores_);
      terms_.drop(chunk_, scores_);
      terms_.apply_gain(chunk_, scores_);
      terms_.add_to_pairs(chunk_, scores_, {job_.weights, job_.k.rows, 1});
    }
  }

  const HeadJob& job_;
  HeldKeys held_;
  const Stripe& stripe_;
  StripeTerms<vectors> terms_;
  Chunk chunk_;
  Vector largest_[vectors];
  Vector total_[vectors];
  Vector decay_[vectors];
  alignas(64) float scores_[chunk_keys * width];
  alignas(64) float queries_[most_head_dim * width];  // in f32, times scale * log2(e)
  alignas(64) Pair paired_queries_[most_head_dim / 2 * width];
  alignas(64) float output_[most_head_dim * width];
};

}  // namespace

/// For the slots from `begin`, a multiple of 32, to `end`.
void hold_keys(const HeadJob& job, HeldKeys held, int64_t begin, int64_t end) {
  const std::vector<int32_t>& key_at = job.pattern->key_at;
  for (const bool is_value : {false, true}) {
    const ConstMatrix from = is_value ? job.v : job.k;
    float* to = is_value ? held.v : held.k;
    const auto row_of = [&](int64_t row) {
      return from.row(key_at.empty() ? begin + row : key_at[begin + row]);
    };
    if (job.in_bf16)
      pair_keys(end - begin, from.columns, row_of, is_value,
                reinterpret_cast<Pair*>(to) + begin * round_up(from.columns, square_side) / 2);
    for (int64_t row = 0; !job.in_bf16 && row < end - begin; ++row)
      std::copy_n(row_of(row), from.columns, to + (begin + row) * from.columns);
  }
}

void attend_tiles(const HeadJob& job, HeldKeys held, std::span<const Pattern::Tile> tiles) {
  std::optional<TileScope> scope;
  if (job.in_bf16) scope.emplace();
  for (size_t index = 0; index < tiles.size(); ++index) {
    const Pattern::Tile& tile = tiles[index];
    if (index + 1 < tiles.size())
      Stripe{*job.pattern, tiles[index + 1], 0, tiles[index + 1].rows}.prefetch(job.q);
    for (int first = 0; first < tile.rows; first += 2 * lanes) {
      const Stripe stripe{*job.pattern, tile, first, std::min(2 * lanes, tile.rows - first)};
      if (stripe.rows > lanes || job.in_bf16) {
        ForwardStripe<2>(job, held, stripe).run();
      } else {
        ForwardStripe<1>(job, held, stripe).run();
      }
    }
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(hold_keys);
HWY_EXPORT(attend_tiles);

namespace {

// Scattered rows defeat the processor's prefetching, which is worth a copy if each is read many times.
bool holds_keys(const HeadJob& job) {
  const bool is_scattered = !job.pattern->key_at.empty() || job.k.stride != job.k.columns;
  return job.in_bf16 || (is_scattered && job.pattern->computed >= 512 * job.k.rows);
}

/// Copies the keys that are worth it into `storage`, once for all the heads of a group.
std::vector<HeldKeys> hold_keys(std::span<const HeadJob> jobs, Tensor& storage) {
  const auto floats_of = [](const HeadJob& job, ConstMatrix rows) {
    return round_up(rows.rows, square_side) *
           (job.in_bf16 ? round_up(rows.columns, square_side) / 2 : rows.columns);
  };
  const auto shares_with_last = [&](size_t index) {
    const HeadJob& job = jobs[index];
    const HeadJob& last = jobs[index - 1];
    return job.pattern == last.pattern && job.k.data == last.k.data && job.v.data == last.v.data &&
           job.k.columns == last.k.columns && job.v.columns == last.v.columns &&
           job.k.stride == last.k.stride && job.v.stride == last.v.stride && job.in_bf16 == last.in_bf16;
  };
  constexpr int64_t part_keys = 512;
  std::vector<std::pair<size_t, int64_t>> parts;  // a job, and a first slot
  int64_t floats = 0;
  for (size_t index = 0; index < jobs.size(); ++index) {
    const HeadJob& job = jobs[index];
    if (!holds_keys(job) || (index > 0 && shares_with_last(index))) continue;
    floats += floats_of(job, job.k) + floats_of(job, job.v);
    for (int64_t first = 0; first < job.k.rows; first += part_keys) parts.emplace_back(index, first);
  }
  std::vector<HeldKeys> held(jobs.size());
  if (parts.empty()) return held;
  storage = Tensor::empty({floats});
  float* next = storage.floats().data();
  for (size_t index = 0; index < jobs.size(); ++index) {
    const HeadJob& job = jobs[index];
    if (index > 0 && shares_with_last(index)) {
      held[index] = held[index - 1];
    } else if (holds_keys(job)) {
      held[index] = {next, next + floats_of(job, job.k)};
      next = held[index].v + floats_of(job, job.v);
    }
  }
  parallel_for(std::ssize(parts), [&](int64_t part) {
    const auto [index, first] = parts[part];
    HWY_DYNAMIC_DISPATCH(hold_keys)(jobs[index], held[index], first,
                                    std::min(jobs[index].k.rows, first + part_keys));
  });
  return held;
}

}  // namespace

// Neighbouring tiles see mostly the same keys, so a thread takes several in a row and finds them in its
// cache. Heads go one after another for the same reason, and from their last tiles, which tend to see the
// most.
void attend(std::span<const HeadJob> jobs) {
  Tensor storage;
  const std::vector<HeldKeys> held = hold_keys(jobs, storage);
  int64_t tiles = 0;
  for (const HeadJob& job : jobs) tiles += std::ssize(job.pattern->tiles);
  const int64_t per_task = std::clamp<int64_t>(tiles / (16 * thread_count()), 1, 16);
  std::vector<int64_t> ends;
  ends.reserve(jobs.size());
  int64_t tasks = 0;
  for (const HeadJob& job : jobs)
    ends.push_back(tasks += divide_up(std::ssize(job.pattern->tiles), per_task));
  // Heads of a single tile are handed out several at a time too.
  parallel_ranges(tasks, tiles == tasks ? per_task : 1, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      const auto end = std::ranges::upper_bound(ends, index);
      const HeadJob& job = jobs[end - ends.begin()];
      const auto rest = std::span(job.pattern->tiles).subspan((*end - 1 - index) * per_task);
      HWY_DYNAMIC_DISPATCH(attend_tiles)(job, held[end - ends.begin()],
                                         rest.first(std::min(per_task, std::ssize(rest))));
    }
  });
}

}  // namespace grille::kernels
#endif
