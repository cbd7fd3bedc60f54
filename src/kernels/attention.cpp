#include "offered/kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

/// The online softmax of one stripe.
template <int vectors>
class ForwardStripe {
 public:
  ForwardStripe(const HeadJob& job, const Stripe& stripe)
      : job_(job), stripe_(stripe), terms_(job.terms, stripe) {}

  void run() {
    stripe_.pack<vectors>(job_.q, job_.scale * log2_e, queries_);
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

  void score() {
    dot_chunk<vectors>(chunk_, {job_.k, chunk_.keys}, queries_, {job_.v, chunk_.keys}, scores_);
    if (job_.terms.changes_scores()) terms_.change_scores(chunk_, scores_, nullptr);
  }

  template <bool careful>
  void accumulate() {
    std::fill_n(output_, job_.v.columns * width, 0.0F);
    start_softmax();
    for (KeyCursor cursor(stripe_); cursor.next(chunk_);) {
      score();
      fill_hidden<vectors>(chunk_, chunk_.first_partial, -std::numeric_limits<float>::infinity(), scores_);
      weigh();
      terms_.drop(chunk_, scores_);
      terms_.apply_gain(chunk_, scores_);
      mix_chunk<vectors, careful>(chunk_, {job_.v, chunk_.keys}, scores_, decay_, output_);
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
    for (KeyCursor cursor(stripe_); cursor.next(chunk_);) {
      score();
      finish_weights<vectors>(chunk_, chunk_.first_partial, largest_, reciprocal, scores_);
      terms_.drop(chunk_, scores_);
      terms_.apply_gain(chunk_, scores_);
      terms_.add_to_pairs(chunk_, scores_, {job_.weights, job_.k.rows, 1});
    }
  }

  const HeadJob& job_;
  const Stripe& stripe_;
  StripeTerms<vectors> terms_;
  Chunk chunk_;
  Vector largest_[vectors];
  Vector total_[vectors];
  Vector decay_[vectors];
  alignas(64) float scores_[chunk_keys * width];
  alignas(64) float queries_[most_head_dim * width];  // times scale * log2(e)
  alignas(64) float output_[most_head_dim * width];
};

}  // namespace

void attend_tiles(const HeadJob& job, std::span<const Pattern::Tile> tiles) {
  for (size_t index = 0; index < tiles.size(); ++index) {
    const Pattern::Tile& tile = tiles[index];
    if (index + 1 < tiles.size())
      Stripe{*job.pattern, tiles[index + 1], 0, tiles[index + 1].rows}.prefetch(job.q);
    for (int first = 0; first < tile.rows; first += 2 * lanes) {
      const Stripe stripe{*job.pattern, tile, first, std::min(2 * lanes, tile.rows - first)};
      if (stripe.rows > lanes) {
        ForwardStripe<2>(job, stripe).run();
      } else {
        ForwardStripe<1>(job, stripe).run();
      }
    }
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(attend_tiles);

// Neighbouring tiles see mostly the same keys, so a thread takes several in a row and finds them in its
// cache. Heads go one after another for the same reason, and from their last tiles, which tend to see the
// most.
void attend(std::span<const HeadJob> jobs) {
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
      HWY_DYNAMIC_DISPATCH(attend_tiles)(job, rest.first(std::min(per_task, std::ssize(rest))));
    }
  });
}

}  // namespace grille::kernels
#endif
