// Queries lie in the SIMD lanes, and keys and values are broadcast from where they are. So the softmax needs
// no reduction across lanes, and keys can come from anywhere: a chunk is a list of row addresses, which
// makes gaps and reordering free.

#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "grille/core/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/transpose-inl.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

// A register tile is `depth` broadcast numbers by two vectors of queries. With the two query vectors and a
// broadcast that takes 27 of 32 registers, or 15 of 16.
constexpr int depth = vector_registers == 32 ? 12 : 6;
constexpr int short_depth = depth / 3;
// With heads of 64 and 32 queries, a chunk's scores (12 KB), Q and the output (8 KB each) stay in L1.
constexpr int chunk_keys = 96;

struct Chunk {
  int count = 0;
  int first_partial = 0;  // every query sees the keys before this one
  // Each list has room to be filled by whole vectors.
  const float* k[chunk_keys + 16];
  const float* v[chunk_keys + 16];
  uint32_t seen_by[chunk_keys + 16];  // bit r: the query in lane r sees the key
};

HWY_INLINE void fill_addresses(const float** list, int count, const float* first, int64_t stride) {
  using Addresses = hn::CappedTag<uintptr_t, 8>;
  constexpr int step = hn::MaxLanes(Addresses());
  HWY_ALIGN uintptr_t start[step];
  for (int index = 0; index < step; ++index)
    start[index] = reinterpret_cast<uintptr_t>(first) + index * stride * sizeof(float);
  auto addresses = hn::Load(Addresses(), start);
  for (int index = 0; index < count; index += step) {
    hwy::CopyBytes<sizeof addresses>(&addresses, &list[index]);
    addresses = hn::Add(addresses, hn::Set(Addresses(), step * stride * sizeof(float)));
  }
}

HWY_INLINE void fill_words(uint32_t* list, int count, uint32_t word) {
  for (int index = 0; index < count; index += lanes)
    hn::StoreU(hn::Set(Words(), word), Words(), &list[index]);
}

/// Walks the keys that rows [first, first + rows) of a tile see.
class KeyCursor {
 public:
  KeyCursor(const HeadJob& job, const Pattern::Tile& tile, int first, int rows)
      : job_(job),
        segments_(job.pattern->segments_of(tile)),
        first_(first),
        all_(~uint32_t{0} >> (32 - rows)) {}

  bool next(Chunk& chunk) {
    const int32_t* key_at = job_.pattern->key_at.empty() ? nullptr : job_.pattern->key_at.data();
    const ConstMatrix k = job_.k;
    const ConstMatrix v = job_.v;
    int count = 0;
    int first_partial = chunk_keys;
    while (!segments_.empty() && count < chunk_keys) {
      const Pattern::Segment segment = segments_.front();
      const uint32_t* words = segment.first_word < 0 ? nullptr : &job_.pattern->row_bits[segment.first_word];
      int32_t slot = segment.begin + taken_;
      if (words == nullptr && key_at == nullptr) {
        const int taken = std::min(segment.end - slot, chunk_keys - count);
        fill_addresses(&chunk.k[count], taken, k.row(slot), k.stride);
        fill_addresses(&chunk.v[count], taken, v.row(slot), v.stride);
        fill_words(&chunk.seen_by[count], taken, all_);
        slot += taken;
        count += taken;
      }
      for (; slot < segment.end && count < chunk_keys; ++slot) {
        const uint32_t seen_by = words == nullptr ? all_ : (words[slot - segment.begin] >> first_) & all_;
        if (seen_by == 0) continue;
        if (seen_by != all_) first_partial = std::min(first_partial, count);
        const int32_t key = key_at == nullptr ? slot : key_at[slot];
        chunk.k[count] = k.row(key);
        chunk.v[count] = v.row(key);
        chunk.seen_by[count++] = seen_by;
      }
      taken_ = slot == segment.end ? 0 : slot - segment.begin;
      if (slot == segment.end) segments_ = segments_.subspan(1);
    }
    chunk.count = count;
    chunk.first_partial = std::min(first_partial, count);
    // The last register tile may overhang; its extra scores are never read.
    for (int key = count; key % short_depth != 0; ++key) chunk.k[key] = chunk.k[0];
    return count > 0;
  }

 private:
  const HeadJob& job_;
  std::span<const Pattern::Segment> segments_;
  int32_t taken_ = 0;  // keys of the first segment that earlier chunks took
  int first_;
  uint32_t all_;
};

/// The online softmax of up to `vectors * lanes` queries. Every buffer is [rows, queries].
template <int vectors>
class Stripe {
 public:
  Stripe(const HeadJob& job, const Pattern::Tile& tile, int first, int rows)
      : job_(job), tile_(tile), first_(first), rows_(rows) {}

  void run() {
    pack_queries();
    accumulate<false>();
    // A hidden value's weight is 0, but 0 * NaN is NaN. Only then is it worth skipping lane by lane.
    if (!is_finite()) accumulate<true>();
    write_output();
  }

 private:
  static constexpr int width = vectors * lanes;

  int64_t query_row(int lane) const {
    const int64_t slot = tile_.first_row + first_ + lane;
    return job_.pattern->query_at.empty() ? slot : job_.pattern->query_at[slot];
  }

  static HWY_INLINE LaneMask sees(uint32_t seen_by, int vector) {
    alignas(64) static constexpr auto bits = [] {
      std::array<uint32_t, 32> each{};
      for (int lane = 0; lane < 32; ++lane) each[lane] = uint32_t{1} << lane;
      return each;
    }();
    return hn::RebindMask(Floats(),
                          hn::TestBit(hn::Set(Words(), seen_by), hn::Load(Words(), &bits[vector * lanes])));
  }

  void pack_queries() {
    const int64_t dim = job_.q.columns;
    const float* rows[width];
    for (int lane = 0; lane < width; ++lane) rows[lane] = job_.q.row(query_row(std::min(lane, rows_ - 1)));
    for (int n = 0; n < vectors; ++n)
      rows_to_lanes(&rows[n * lanes], dim, splat(job_.scale * log2_e), &queries_[n * lanes], width);
  }

  template <bool careful>
  void accumulate() {
    const int64_t dim = job_.v.columns;
    std::fill_n(output_, dim * width, 0.0F);
    for (int n = 0; n < vectors; ++n) {
      // Not minus infinity: subtracting it from a hidden score would give NaN.
      largest_[n] = splat(std::numeric_limits<float>::lowest());
      total_[n] = zero();
    }
    for (KeyCursor cursor(job_, tile_, first_, rows_); cursor.next(chunk_);) {
      int key = 0;
      for (; key + depth <= chunk_.count; key += depth) score<depth>(key);
      for (; key < chunk_.count; key += short_depth) score<short_depth>(key);
      weigh();
      int64_t d = 0;
      if constexpr (!careful) {
        // 16 columns go as 8 + 8 rather than 12 + 4: a short tile cannot hide the latency of its sums.
        for (; d + depth <= dim && dim - d != depth + short_depth; d += depth) mix<depth, false>(d);
        for (; d + 2 * short_depth <= dim; d += 2 * short_depth) mix<2 * short_depth, false>(d);
      }
      for (; d + short_depth <= dim; d += short_depth) mix<short_depth, careful>(d);
      for (; d < dim; ++d) mix<1, careful>(d);
    }
  }

  // scores[key] = k[key] . queries, for `count` keys.
  template <int count>
  HWY_NOINLINE void score(int first_key) {
    Vector sums[count][vectors];
    const float* k[count];
#pragma GCC unroll 12
    for (int key = 0; key < count; ++key) {
      k[key] = chunk_.k[first_key + key];
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) sums[key][n] = zero();
    }
    const int64_t dim = job_.q.columns;
    // Where rows are adjacent, this loop is just long enough to fetch the next keys and these keys' values.
    const float* next_keys = k[count - 1] + dim;
    const float* values = chunk_.v[first_key];
    for (int64_t d = 0; d < dim; ++d) {
      __builtin_prefetch(next_keys + d * count);
      __builtin_prefetch(values + d * count);
      Vector query[vectors];
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) query[n] = load(&queries_[d * width + n * lanes]);
#pragma GCC unroll 12
      for (int key = 0; key < count; ++key) {
        const Vector factor = splat(k[key][d]);
#pragma GCC unroll 2
        for (int n = 0; n < vectors; ++n) sums[key][n] = hn::MulAdd(factor, query[n], sums[key][n]);
      }
    }
#pragma GCC unroll 12
    for (int key = 0; key < count; ++key) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) store(sums[key][n], &scores_[(first_key + key) * width + n * lanes]);
    }
  }

  // Turns the chunk's scores into weights relative to the largest score so far.
  HWY_NOINLINE void weigh() {
    const Vector hidden = splat(-std::numeric_limits<float>::infinity());
    const int count = chunk_.count;
    for (int key = chunk_.first_partial; key < count; ++key) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) {
        float* at = &scores_[key * width + n * lanes];
        store(hn::IfThenElse(sees(chunk_.seen_by[key], n), load(at), hidden), at);
      }
    }
    Vector largest[vectors];
    Vector total[vectors];
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) {
      largest[n] = largest_[n];
      total[n] = zero();
    }
    for (int key = 0; key < count; ++key) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n)
        largest[n] = hn::Max(load(&scores_[key * width + n * lanes]), largest[n]);
    }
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

  // output[d] = decay * output[d] + sum over keys of v[key][d] * weights[key], for `count` columns.
  template <int count, bool careful>
  HWY_NOINLINE void mix(int64_t first_column) {
    Vector sums[count][vectors];
#pragma GCC unroll 12
    for (int d = 0; d < count; ++d) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) sums[d][n] = zero();
    }
    const int keys = chunk_.count;
    for (int key = 0; key < keys; ++key) {
      const float* value = chunk_.v[key] + first_column;
      Vector weight[vectors];
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) weight[n] = load(&scores_[key * width + n * lanes]);
#pragma GCC unroll 12
      for (int d = 0; d < count; ++d) {
#pragma GCC unroll 2
        for (int n = 0; n < vectors; ++n) {
          Vector factor = splat(value[d]);
          if constexpr (careful) factor = hn::IfThenElseZero(sees(chunk_.seen_by[key], n), factor);
          sums[d][n] = hn::MulAdd(factor, weight[n], sums[d][n]);
        }
      }
    }
#pragma GCC unroll 12
    for (int d = 0; d < count; ++d) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) {
        float* at = &output_[(first_column + d) * width + n * lanes];
        store(hn::MulAdd(load(at), decay_[n], sums[d][n]), at);
      }
    }
  }

  bool is_finite() const {
    Vector poison = zero();  // x - x is 0 unless x is infinite or NaN
    for (int64_t index = 0; index < job_.v.columns * width; index += lanes) {
      poison = hn::Or(poison, hn::Sub(load(&output_[index]), load(&output_[index])));
    }
    return hn::AllTrue(Floats(), hn::Eq(poison, zero()));
  }

  void write_output() {
    const int64_t dim = job_.v.columns;
    float spare[most_head_dim];
    float* rows[width];
    for (int lane = 0; lane < width; ++lane)
      rows[lane] = lane < rows_ ? job_.out.row(query_row(lane)) : spare;
    for (int n = 0; n < vectors; ++n) {
      const Vector share = hn::IfThenZeroElse(hn::Eq(total_[n], zero()), hn::Div(splat(1), total_[n]));
      lanes_to_rows(&output_[n * lanes], width, share, &rows[n * lanes], dim);
    }
  }

  const HeadJob& job_;
  const Pattern::Tile& tile_;
  int first_;
  int rows_;
  Chunk chunk_;
  Vector largest_[vectors];
  Vector total_[vectors];
  Vector decay_[vectors];
  alignas(64) float scores_[chunk_keys * width];
  alignas(64) float queries_[most_head_dim * width];  // times scale * log2(e)
  alignas(64) float output_[most_head_dim * width];
};

}  // namespace

void attend_tile(const HeadJob& job, const Pattern::Tile& tile) {
  for (int first = 0; first < tile.rows; first += 2 * lanes) {
    const int rows = std::min(2 * lanes, tile.rows - first);
    if (rows > lanes) {
      Stripe<2>(job, tile, first, rows).run();
    } else {
      Stripe<1>(job, tile, first, rows).run();
    }
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(attend_tile);

void attend(std::span<const HeadJob> jobs) {
  std::vector<int64_t> ends;
  ends.reserve(jobs.size());
  int64_t tiles = 0;
  for (const HeadJob& job : jobs) ends.push_back(tiles += std::ssize(job.pattern->tiles));
  // Head by head, so that K and V stay in cache; and last tile first, since late queries tend to see the
  // most.
  parallel_for(tiles, [&](int64_t index) {
    const auto end = std::ranges::upper_bound(ends, index);
    const HeadJob& job = jobs[end - ends.begin()];
    HWY_DYNAMIC_DISPATCH(attend_tile)(job, job.pattern->tiles[*end - 1 - index]);
  });
}

}  // namespace grille::kernels
#endif
