#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "grille/kernels/activation.h"
#include "grille/ops/tape.h"

/// Operations that treat each token on its own.
namespace grille {

enum class NormKind { rms, layer };

struct Norm {
  NormKind kind = NormKind::rms;
  float epsilon = 1e-5F;
  Weight gain;  // f32 [width]; null for no norm at all
  Weight bias;  // f32 [width], or null
};

/// A row may hold several groups of the norm's width, such as heads. Without a gain this is `x` itself.
Value normalize(Tape& tape, const Value& x, const Norm& norm);

/// activation(x), times `gate` unless that is null. It may overwrite both, and nothing else may read them.
Value activate(Tape& tape, Activation activation, const Value& x, const Value& gate = {});

/// Rotary position embedding for a list of tokens. Column d of a head rotates with column d + dim / 2.
class Rotation {
 public:
  /// `frequencies` holds dim / 2 angles for one step of position.
  Rotation(std::span<const float> frequencies, std::span<const int64_t> positions);

  int64_t tokens() const { return angles_.extent(0); }
  /// For some of the tokens.
  Rotation part(int64_t first, int64_t count) const;

  /// `heads` has a row for each position, with any number of heads side by side.
  void apply(Matrix heads, bool backward = false) const;

 private:
  Tensor angles_;  // [tokens, dim]: cosines, then sines
};

// These two work in place, so nothing may have read `x` yet.
void rotate(Tape& tape, const Value& x, const Rotation& rotation);
/// A row's draws depend on its stream alone.
void drop_out(Tape& tape, const Value& x, double rate, std::vector<uint64_t> streams);

/// It may overwrite `left`.
Value add(Tape& tape, const Value& left, const Value& right);

/// Row i is the mean of rows [begin, end) of `x`, for the i-th range. Ranges of one row gather, and an empty
/// one gives zeros.
struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;
};
Value mean_rows(Tape& tape, const Value& x, std::vector<RowRange> ranges);

/// log(sum(exp(logits))): subtract it from a logit to get a log-probability.
double log_sum_exp(std::span<const float> logits);

}  // namespace grille
