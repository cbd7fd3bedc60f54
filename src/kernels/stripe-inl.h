// What forward and backward attention share. Compiled once for each SIMD target.
//
// A stripe is one or two vectors of a tile's queries, which lie in the SIMD lanes; its buffers are
// [rows, queries]. Keys and values are broadcast from where they are. So the softmax needs no reduction
// across lanes, and a chunk of keys is only a list, which makes gaps and reordering free.

#if defined(GRILLE_KERNELS_STRIPE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRILLE_KERNELS_STRIPE_INL_H
#undef GRILLE_KERNELS_STRIPE_INL_H
#else
#define GRILLE_KERNELS_STRIPE_INL_H
#endif

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/transpose-inl.h"
#include "kernels/vector-inl.h"
#include "offered/kernels/attention.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

using Integers = hn::RebindToSigned<Floats>;

// A register tile is `depth` broadcast numbers by two vectors of queries. With the two query vectors and a
// broadcast that takes 27 of 32 registers, or 15 of 16.
constexpr int depth = vector_registers == 32 ? 12 : 6;
constexpr int short_depth = depth / 3;

struct Chunk {
  int count = 0;
  int first_partial = 0;  // every query sees the keys before this one
  // Each list has room to be filled by whole vectors.
  int32_t slots[chunk_keys + 16];
  uint32_t seen_by[chunk_keys + 16];  // bit r: the query in lane r sees the key
  int32_t moved[chunk_keys + 16];
  const int32_t* keys = nullptr;  // `moved` when the keys were reordered, else `slots`

  /// The lanes of vector number `vector` that see a key.
  HWY_INLINE LaneMask seen(int key, int vector) const {
    alignas(64) static constexpr auto bits = [] {
      std::array<uint32_t, 32> each{};
      for (int lane = 0; lane < 32; ++lane) each[lane] = uint32_t{1} << lane;
      return each;
    }();
    return hn::RebindMask(
        Floats(), hn::TestBit(hn::Set(Words(), seen_by[key]), hn::Load(Words(), &bits[vector * lanes])));
  }

  bool is_one_run() const { return keys == slots && slots[count - 1] - slots[0] == count - 1; }
};

/// Rows [first, first + rows) of a tile.
struct Stripe {
  const Pattern& pattern;
  const Pattern::Tile& tile;
  int first;
  int rows;

  /// Lanes past the last row repeat it.
  int64_t query_row(int lane) const {
    const int64_t slot = tile.first_row + first + std::min(lane, rows - 1);
    return pattern.query_at.empty() ? slot : pattern.query_at[slot];
  }

  /// out[d, lane] = factor * source[the lane's row, d]
  template <int vectors>
  void pack(ConstMatrix source, float factor, float* out) const {
    const float* from[vectors * lanes];
    for (int lane = 0; lane < vectors * lanes; ++lane) from[lane] = source.row(query_row(lane));
    for (int n = 0; n < vectors; ++n)
      rows_to_lanes(&from[n * lanes], source.columns, splat(factor), out + n * lanes, vectors * lanes);
  }

  /// Asks for the stripe's rows ahead of their use.
  void prefetch(ConstMatrix source) const {
    for (int lane = 0; lane < rows; ++lane) {
      for (int64_t d = 0; d < source.columns; d += 16)
        __builtin_prefetch(source.row(query_row(lane)) + d, 0, 2);
    }
  }
};

/// Walks the keys that a stripe sees among slots [begin, end).
class KeyCursor {
 public:
  explicit KeyCursor(const Stripe& stripe, int32_t begin = 0, int32_t end = INT32_MAX)
      : stripe_(stripe), segments_(stripe.pattern.segments_of(stripe.tile)), slot_(begin), end_(end) {
    segments_ = {std::ranges::upper_bound(segments_, begin, {}, &Pattern::Segment::end), segments_.end()};
  }

  bool next(Chunk& chunk) {
    const uint32_t all = ~uint32_t{0} >> (32 - stripe_.rows);
    int count = 0;
    int first_partial = chunk_keys;
    int32_t chunk_of_depths = 0;
    while (!segments_.empty() && count < chunk_keys && std::max(slot_, segments_[0].begin) < end_) {
      if (const Pattern& pattern = stripe_.pattern; !pattern.chunk_of.empty()) {
        const int32_t own = pattern.chunk_of[segments_.data() - pattern.segments.data()];
        if (count > 0 && own != chunk_of_depths) break;
        chunk_of_depths = own;
      }
      const Pattern::Segment segment = segments_[0];
      const int32_t end = std::min(segment.end, end_);
      int32_t slot = std::max(slot_, segment.begin);
      if (segment.first_word < 0) {
        const int taken = std::min(end - slot, chunk_keys - count);
        for (int at = 0; at < taken; at += lanes) {
          const auto steps = hn::Iota(Integers(), 0);
          hn::StoreU(hn::Add(steps, hn::Set(Integers(), slot + at)), Integers(), &chunk.slots[count + at]);
          hn::StoreU(hn::Set(Words(), all), Words(), &chunk.seen_by[count + at]);
        }
        slot += taken;
        count += taken;
      } else {
        const uint32_t* words = &stripe_.pattern.row_bits[segment.first_word];
        first_partial = std::min(first_partial, count);
        for (; slot < end && count < chunk_keys; ++slot) {
          const uint32_t seen_by = (words[slot - segment.begin] >> stripe_.first) & all;
          chunk.slots[count] = slot;
          chunk.seen_by[count] = seen_by;
          count += seen_by != 0 ? 1 : 0;
        }
      }
      slot_ = slot;
      if (slot == segment.end) segments_ = segments_.subspan(1);
    }
    return finish(chunk, count, first_partial);
  }

  /// Like `next`, but the chunk is a run of slots from a multiple of `side` on, hidden ones included.
  bool next_run(Chunk& chunk, int side) {
    if (segments_.empty()) return false;
    const uint32_t all = ~uint32_t{0} >> (32 - stripe_.rows);
    const int32_t origin = std::max(slot_, segments_[0].begin) / side * side;
    int count = 0;
    int first_partial = chunk_keys;
    while (!segments_.empty()) {
      const Pattern::Segment segment = segments_[0];
      const int begin = std::max(slot_, segment.begin) - origin;
      const int end = std::min({segment.end, end_, origin + chunk_keys}) - origin;
      if (begin >= end || begin / side * side >= count + side) break;
      if (begin > count || segment.first_word >= 0) first_partial = std::min(first_partial, count);
      std::fill(&chunk.seen_by[count], &chunk.seen_by[begin], 0);
      std::fill(&chunk.seen_by[begin], &chunk.seen_by[end], all);
      for (int key = begin; segment.first_word >= 0 && key < end; ++key)
        chunk.seen_by[key] &=
            stripe_.pattern.row_bits[segment.first_word + origin + key - segment.begin] >> stripe_.first;
      count = end;
      slot_ = origin + end;
      if (slot_ == segment.end) segments_ = segments_.subspan(1);
    }
    std::iota(chunk.slots, &chunk.slots[count], origin);
    return finish(chunk, count, first_partial);
  }

 private:
  bool finish(Chunk& chunk, int count, int first_partial) const {
    if (count == 0) return false;
    chunk.count = count;
    chunk.first_partial = std::min(first_partial, count);
    // The last register tile may overhang; its extra results are never read.
    std::fill_n(&chunk.slots[count], short_depth, chunk.slots[count - 1]);
    const std::vector<int32_t>& key_at = stripe_.pattern.key_at;
    chunk.keys = key_at.empty() ? chunk.slots : chunk.moved;
    for (int key = 0; !key_at.empty() && key < count + short_depth; ++key)
      chunk.moved[key] = key_at[chunk.slots[key]];
    return true;
  }

  const Stripe& stripe_;
  std::span<const Pattern::Segment> segments_;
  int32_t slot_;
  int32_t end_;
};

/// The rows of K or V that a chunk names: row `index[key] - origin` of `matrix`.
struct ChunkRows {
  ConstMatrix matrix;
  const int32_t* index;
  int32_t origin = 0;

  HWY_INLINE const float* operator[](int key) const { return matrix.row(index[key] - origin); }
};

// `ahead` and `beside` are two stretches of memory, each as long as these keys' rows, to fetch meanwhile.
template <int vectors, int count>
HWY_NOINLINE void dot_tile(const ChunkRows& keys, int first_key, const float* packed, const float* ahead,
                           const float* beside, float* out) {
  constexpr int width = vectors * lanes;
  Vector sums[count][vectors];
  const float* rows[count];
#pragma GCC unroll 12
  for (int key = 0; key < count; ++key) {
    rows[key] = keys[first_key + key];
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) sums[key][n] = zero();
  }
  const int64_t dim = keys.matrix.columns;
  for (int64_t d = 0; d < dim; ++d) {
    __builtin_prefetch(ahead + d * count);
    __builtin_prefetch(beside + d * count);
    Vector query[vectors];
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) query[n] = load(packed + d * width + n * lanes);
#pragma GCC unroll 12
    for (int key = 0; key < count; ++key) {
      const Vector factor = splat(rows[key][d]);
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) sums[key][n] = hn::MulAdd(factor, query[n], sums[key][n]);
    }
  }
#pragma GCC unroll 12
  for (int key = 0; key < count; ++key) {
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) store(sums[key][n], out + (first_key + key) * width + n * lanes);
  }
}

/// out[key] = keys[key] . packed, while fetching the rows of `needed_next` for the same keys.
template <int vectors>
void dot_chunk(const Chunk& chunk, const ChunkRows& keys, const float* packed, const ChunkRows& needed_next,
               float* out) {
  const int64_t dim = keys.matrix.columns;
  const bool adjacent = keys.matrix.stride == dim && keys.index == chunk.slots;
  const auto fetch = [&](const ChunkRows& rows, int begin, int end) {
    for (int key = begin; key < std::min(end, chunk.count); ++key) {
      for (int64_t d = 0; d < rows.matrix.columns; d += 16) __builtin_prefetch(rows[key] + d);
    }
  };
  int key = 0;
  for (; key + depth <= chunk.count; key += depth) {
    if (adjacent) {
      dot_tile<vectors, depth>(keys, key, packed, keys[key + depth - 1] + dim, needed_next[key], out);
    } else {
      fetch(keys, key + depth, key + 2 * depth);
      fetch(needed_next, key, key + depth);
      dot_tile<vectors, depth>(keys, key, packed, packed, packed, out);
    }
  }
  for (; key < chunk.count; key += short_depth)
    dot_tile<vectors, short_depth>(keys, key, packed, packed, needed_next[key], out);
}

template <int vectors, int count, bool careful>
HWY_NOINLINE void mix_tile(const Chunk& chunk, const ChunkRows& values, int64_t first_column,
                           const float* weights, const Vector* decay, float* out) {
  constexpr int width = vectors * lanes;
  Vector sums[count][vectors];
#pragma GCC unroll 24
  for (int at = 0; at < count * vectors; ++at) sums[at / vectors][at % vectors] = zero();
  const int keys = chunk.count;
  for (int key = 0; key < keys; ++key) {
    const float* value = values[key] + first_column;
    Vector weight[vectors];
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) weight[n] = load(weights + key * width + n * lanes);
#pragma GCC unroll 12
    for (int d = 0; d < count; ++d) {
#pragma GCC unroll 2
      for (int n = 0; n < vectors; ++n) {
        Vector factor = splat(value[d]);
        if constexpr (careful) factor = hn::IfThenElseZero(chunk.seen(key, n), factor);
        sums[d][n] = hn::MulAdd(factor, weight[n], sums[d][n]);
      }
    }
  }
#pragma GCC unroll 24
  for (int at = 0; at < count * vectors; ++at) {
    float* total = out + first_column * width + at * lanes;
    store(hn::MulAdd(load(total), decay[at % vectors], sums[at / vectors][at % vectors]), total);
  }
}

/// out[d] = decay * out[d] + the sum over keys of values[key][d] * weights[key]. A hidden value's weight is
/// 0, but 0 * NaN is NaN, so `careful` skips hidden values lane by lane. It gives the same bits otherwise.
template <int vectors, bool careful>
void mix_chunk(const Chunk& chunk, const ChunkRows& values, const float* weights, const Vector* decay,
               float* out) {
  const int64_t dim = values.matrix.columns;
  int64_t d = 0;
  if constexpr (!careful) {
    // 16 columns go as 8 + 8 rather than 12 + 4: a short tile cannot hide the latency of its sums.
    for (; d + depth <= dim && dim - d != depth + short_depth; d += depth)
      mix_tile<vectors, depth, false>(chunk, values, d, weights, decay, out);
    for (; d + 2 * short_depth <= dim; d += 2 * short_depth)
      mix_tile<vectors, 2 * short_depth, false>(chunk, values, d, weights, decay, out);
  }
  for (; d + short_depth <= dim; d += short_depth)
    mix_tile<vectors, short_depth, careful>(chunk, values, d, weights, decay, out);
  for (; d < dim; ++d) mix_tile<vectors, 1, careful>(chunk, values, d, weights, decay, out);
}

/// Sets the hidden pairs of keys from `first_key` on.
template <int vectors>
void fill_hidden(const Chunk& chunk, int first_key, float value, float* pairs) {
  for (int key = first_key; key < chunk.count; ++key) {
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) {
      float* at = pairs + (key * vectors + n) * lanes;
      store(hn::IfThenElse(chunk.seen(key, n), load(at), splat(value)), at);
    }
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
