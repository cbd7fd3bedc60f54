// The score terms of a stripe, applied to one chunk at a time. Compiled once for each SIMD target.

#if defined(GRILLE_KERNELS_TERMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRILLE_KERNELS_TERMS_INL_H
#undef GRILLE_KERNELS_TERMS_INL_H
#else
#define GRILLE_KERNELS_TERMS_INL_H
#endif

#include <limits>

#include "kernels/stripe-inl.h"
#include "offered/kernels/dropout.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

/// Scores are in units of log2(e), and each `pairs` is [chunk keys, width].
template <int vectors>
class StripeTerms {
 public:
  static constexpr int width = vectors * lanes;

  StripeTerms(const HeadTerms& terms, const Stripe& stripe) : terms_(terms), stripe_(stripe) {
    for (int lane = 0; terms.query_positions != nullptr && lane < width; ++lane) {
      positions_[lane] = terms.query_positions[stripe.query_row(lane)];
      lowest_ = std::min(lowest_, positions_[lane]);
      highest_ = std::max(highest_, positions_[lane]);
    }
    for (int lane = 0; terms.drop_below != 0 && lane < width; ++lane) {
      row_codes_[lane] = dropout_row_code(terms.dropout_stream, stripe.query_row(lane));
    }
  }

  /// Turns scaled products into scores. With a softcap, `slopes` gets its derivative unless it is null.
  HWY_NOINLINE void change_scores(const Chunk& chunk, float* pairs, float* slopes) const {
    const int size = chunk.count * width;
    if (terms_.softcap != 0) {
      const Vector cap = splat(terms_.softcap * log2_e);
      const Vector inverse = hn::Div(splat(1), cap);
      for (int at = 0; at < size; at += lanes) {
        const Vector bent = tanh(hn::Mul(load(pairs + at), inverse));
        store(hn::Mul(bent, cap), pairs + at);
        if (slopes != nullptr) store(hn::NegMulAdd(bent, bent, splat(1)), slopes + at);
      }
    }
    for (int key = 0; (terms_.alibi != 0 || !terms_.relative_bias.empty()) && key < chunk.count; ++key) {
      const int32_t position = terms_.key_positions[chunk.keys[key]];
      for (int n = 0; n < vectors; ++n) {
        Vector term = hn::Mul(hn::ConvertTo(Floats(), hn::Abs(distances(position, n))), splat(-terms_.alibi));
        if (!terms_.relative_bias.empty()) term = hn::Add(term, look_up(terms_.relative_bias, position, n));
        add_term(term, pairs + key * width + n * lanes);
      }
    }
    if (terms_.bias.data != nullptr) {
      alignas(64) float bias[chunk_keys * width];
      gather_bias(chunk, bias);
      for (int at = 0; at < size; at += lanes) add_term(load(bias + at), pairs + at);
    }
  }

  /// Multiplies by 0 or 1 / (1 - rate).
  HWY_NOINLINE void drop(const Chunk& chunk, float* pairs) const {
    if (terms_.drop_below == 0) return;
    for (int key = 0; key < chunk.count; ++key) {
      const auto key_code = hn::Set(Words(), dropout_key_code(terms_.dropout_stream, chunk.keys[key]));
      for (int n = 0; n < vectors; ++n) {
        const auto draw = scramble(hn::Add(hn::Load(Words(), &row_codes_[n * lanes]), key_code));
        const LaneMask dropped = hn::RebindMask(Floats(), hn::Lt(draw, hn::Set(Words(), terms_.drop_below)));
        float* at = pairs + key * width + n * lanes;
        store(hn::IfThenZeroElse(dropped, hn::Mul(load(at), splat(terms_.keep_scale))), at);
      }
    }
  }

  /// Multiplies the visible pairs by the relative gain, and leaves the hidden ones 0.
  HWY_NOINLINE void apply_gain(const Chunk& chunk, float* pairs) const {
    if (terms_.relative_gain.empty()) return;
    for (int key = 0; key < chunk.count; ++key) {
      for (int n = 0; n < vectors; ++n) {
        float* at = pairs + key * width + n * lanes;
        const Vector gain = look_up(terms_.relative_gain, terms_.key_positions[chunk.keys[key]], n);
        store(hn::IfThenElseZero(chunk.seen(key, n), hn::Mul(load(at), gain)), at);
      }
    }
  }

  /// Adds each pair to the entry of a relative table that it reads.
  HWY_NOINLINE void add_to_table(const Chunk& chunk, const float* pairs, std::span<double> table) const {
    const auto reach = static_cast<int32_t>(table.size() / 2);
    Vector ends[2] = {zero(), zero()};
    for (int key = 0; key < chunk.count; ++key) {
      const int32_t position = terms_.key_positions[chunk.keys[key]];
      if (const int side = far_side(position, reach); side >= 0) {
        for (int n = 0; n < vectors; ++n)
          ends[side] = hn::Add(ends[side], load(pairs + key * width + n * lanes));
        continue;
      }
      for (int lane = 0; lane < stripe_.rows; ++lane) {
        table[reach + std::clamp(position - positions_[lane], -reach, reach)] += pairs[key * width + lane];
      }
    }
    table.front() += sum_of(ends[0]);
    table.back() += sum_of(ends[1]);
  }

  /// Adds each pair to its place in `dense`.
  HWY_NOINLINE void add_to_pairs(const Chunk& chunk, const float* pairs, PairsOf<float> dense) const {
    for (int lane = 0; lane < stripe_.rows; ++lane) {
      float* row = dense.data + stripe_.query_row(lane) * dense.query_stride;
      for (int key = 0; key < chunk.count; ++key)
        row[chunk.keys[key] * dense.key_stride] += pairs[key * width + lane];
    }
  }

 private:
  // A finite fill such as -3e38 must stay finite, or a row of them would count as empty.
  static HWY_INLINE void add_term(Vector term, float* score) {
    const Vector scaled = hn::Mul(term, splat(log2_e));
    const LaneMask overflowed = hn::Lt(scaled, splat(std::numeric_limits<float>::lowest()));
    store(hn::Add(load(score), hn::IfThenElse(overflowed, term, scaled)), score);
  }

  HWY_INLINE hn::Vec<Integers> distances(int32_t key_position, int vector) const {
    return hn::Sub(hn::Set(Integers(), key_position), hn::Load(Integers(), &positions_[vector * lanes]));
  }

  /// 0 or 1 when every query reads the first or the last entry of a table, else -1.
  HWY_INLINE int far_side(int32_t key_position, int32_t reach) const {
    if (key_position - lowest_ <= -reach) return 0;
    return key_position - highest_ >= reach ? 1 : -1;
  }

  HWY_INLINE Vector look_up(std::span<const float> table, int32_t key_position, int vector) const {
    const auto reach = static_cast<int32_t>(table.size() / 2);
    if (const int side = far_side(key_position, reach); side >= 0) return splat(table[2 * reach * side]);
    const auto clamped = hn::Min(hn::Max(distances(key_position, vector), hn::Set(Integers(), -reach)),
                                 hn::Set(Integers(), reach));
    return hn::GatherIndex(Floats(), table.data(), hn::Add(clamped, hn::Set(Integers(), reach)));
  }

  void gather_bias(const Chunk& chunk, float* out) const {
    const PairsOf<const float> bias = terms_.bias;
    if (bias.query_stride == 0) {
      for (int at = 0; at < chunk.count * vectors; ++at)
        store(splat(bias.data[chunk.keys[at / vectors] * bias.key_stride]), out + at * lanes);
      return;
    }
    const bool is_one_run = bias.key_stride == 1 && chunk.is_one_run();
    const float* rows[width];
    for (int lane = 0; lane < width; ++lane)
      rows[lane] = bias.data + stripe_.query_row(lane) * bias.query_stride + (is_one_run ? chunk.keys[0] : 0);
    if (is_one_run) {
      for (int n = 0; n < vectors; ++n)
        rows_to_lanes(&rows[n * lanes], chunk.count, splat(1), out + n * lanes, width);
      return;
    }
    for (int lane = 0; lane < width; ++lane) {
      for (int key = 0; key < chunk.count; ++key)
        out[key * width + lane] = rows[lane][chunk.keys[key] * bias.key_stride];
    }
  }

  const HeadTerms& terms_;
  const Stripe& stripe_;
  alignas(64) int32_t positions_[width];
  alignas(64) uint32_t row_codes_[width];
  int32_t lowest_ = INT32_MAX;
  int32_t highest_ = INT32_MIN;
};

/// Turns a chunk's scores into the weights of a finished softmax, 0 where hidden. `reciprocal` is 1 / total.
template <int vectors>
HWY_NOINLINE void finish_weights(const Chunk& chunk, int first_partial, const Vector* largest,
                                 const Vector* reciprocal, float* pairs) {
  for (int key = 0; key < chunk.count; ++key) {
#pragma GCC unroll 2
    for (int n = 0; n < vectors; ++n) {
      float* at = pairs + (key * vectors + n) * lanes;
      store(hn::Mul(exp2(hn::Sub(load(at), largest[n])), reciprocal[n]), at);
    }
  }
  fill_hidden<vectors>(chunk, first_partial, 0, pairs);
}

HWY_INLINE Vector reciprocal_of(Vector total) {
  return hn::IfThenZeroElse(hn::Eq(total, zero()), hn::Div(splat(1), total));
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
