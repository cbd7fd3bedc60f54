#include "grille/ops/score_terms.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "grille/core/threads.h"
#include "grille/mask/cache.h"
#include "offered/core/fail.h"
#include "offered/kernels/dropout.h"

namespace grille {
namespace {

constexpr int64_t largest_position = (int64_t{1} << 30) - 1;  // so that a distance fits 32 bits

void check_per_head(std::string_view name, size_t given, int64_t heads) {
  if (given != 0 && std::cmp_not_equal(given, heads))
    fail("attention: {} has {} numbers but there are {} heads.", name, given, heads);
}

void check_table(std::string_view name, ConstMatrix table, int64_t heads) {
  if (table.data != nullptr &&
      (table.rows != heads || table.columns % 2 != 1 || table.columns > largest_position)) {
    fail("attention: {} is [{}, {}] but must be [{} heads, 2R + 1].", name, table.rows, table.columns, heads);
  }
}

void check_stablemask(const StableMask& stablemask, const Mask& mask, const Extent& extent) {
  if (stablemask.horizon < 1)
    fail("attention: StableMask's horizon must be at least 1, not {}.", stablemask.horizon);
  if (stablemask.gamma.size() != 1)
    check_per_head("StableMask's gamma", stablemask.gamma.size(), extent.heads);
  for (const double gamma : stablemask.gamma) {
    if (!std::isfinite(gamma) || gamma < 0)
      fail("attention: StableMask's gamma must be 0 or more, not {}.", gamma);
  }
  if (mask.follows_paths()) return;
  if (const std::optional<Pair> pair = find_later_key(mask, extent)) {
    fail(
        "attention: StableMask stands in for the future, but the mask shows key {} to position {}. Join it "
        "with causal.",
        pair->key, pair->query);
  }
}

void check_terms(const ScoreTerms& terms, const Mask& mask, const Extent& extent) {
  if (terms.softcap && (std::isnan(*terms.softcap) || *terms.softcap < 1e-30F || *terms.softcap > 1e30F)) {
    fail("attention: softcap must be a finite number above 0, not {}.", *terms.softcap);
  }
  check_per_head("alibi", terms.alibi.size(), extent.heads);
  for (const float slope : terms.alibi) {
    if (!std::isfinite(slope)) fail("attention: an alibi slope is {}.", slope);
  }
  check_per_head("sinks", terms.sinks.size(), extent.heads);
  check_table("relative_bias", terms.relative_bias, extent.heads);
  check_table("relative_gain", terms.relative_gain, extent.heads);
  const Shape pairs = {extent.batch, extent.heads, extent.queries, extent.keys};
  for (size_t axis = 0; terms.bias.data != nullptr && axis < 4; ++axis) {
    if (terms.bias.shape[axis] != 1 && terms.bias.shape[axis] != pairs[axis]) {
      fail("attention: bias is {}, which does not broadcast to {}.",
           to_string(Shape(terms.bias.shape.begin(), terms.bias.shape.end())), to_string(pairs));
    }
  }
  if (std::isnan(terms.dropout) || terms.dropout < 0 || terms.dropout >= 1) {
    fail("attention: dropout must be at least 0 and below 1, not {}.", terms.dropout);
  }
  if (!terms.positions.empty() && std::ssize(terms.positions) != extent.batch * extent.keys) {
    fail("attention: positions has {} entries but there are {} batch rows of {} keys.",
         terms.positions.size(), extent.batch, extent.keys);
  }
  if (terms.stablemask) check_stablemask(*terms.stablemask, mask, extent);
}

int32_t narrow_position(int64_t position) {
  if (position < -largest_position || position > largest_position)
    fail("attention: the position {} is beyond 2^30.", position);
  return static_cast<int32_t>(position);
}

void find_positions(const ScoreTerms& terms, const Mask& mask, const Extent& extent, TokenTerms& tokens) {
  std::vector<int64_t> own;
  for (int64_t row = 0; row < extent.batch; ++row) {
    if (!terms.positions.empty()) {
      own.assign(terms.positions.begin() + row * extent.keys,
                 terms.positions.begin() + (row + 1) * extent.keys);
    } else if (row == 0 || mask.batch()) {
      own = mask.positions(extent.keys, row);
    }
    std::ranges::transform(own, std::back_inserter(tokens.key_positions), narrow_position);
    for (int64_t query = 0; query < extent.queries; ++query) {
      const int64_t index = extent.position_of(row, query);
      const bool inside = index >= 0 && index < extent.keys;
      if (!inside && (!terms.positions.empty() || (index >= 0 && mask.renumbers()))) {
        fail("attention: query row {} sits at {}, outside the {} keys, so {} gives it no position.", query,
             index, extent.keys,
             terms.positions.empty() ? "the mask's documents, padding or paths" : "positions");
      }
      tokens.query_positions.push_back(narrow_position(inside ? own[index] : index));
    }
  }
}

// The log of the geometric series exp(-gamma t), for t from position + 1 to horizon - 1.
double log_future(double gamma, int64_t position, int64_t horizon) {
  const double count = static_cast<double>(horizon) - 1 - static_cast<double>(position);
  if (count <= 0) return -INFINITY;
  if (gamma == 0) return std::log(count);
  const double first = -gamma * static_cast<double>(position + 1);
  return first + std::log((gamma * count > 40 ? -1 : std::expm1(-gamma * count)) / std::expm1(-gamma));
}

double log_add(double one, double other) {
  if (one == -INFINITY || other == -INFINITY) return one == -INFINITY ? other : one;
  return (one > other ? one : other) + std::log1p(std::exp(-std::abs(one - other)));
}

double gamma_of(const StableMask& stablemask, int64_t head, int64_t heads) {
  if (stablemask.gamma.empty())
    return std::exp2(-8 * static_cast<double>(head + 1) / static_cast<double>(heads));
  return stablemask.gamma[stablemask.gamma.size() == 1 ? 0 : head];
}

}  // namespace

TokenTerms::TokenTerms(const ScoreTerms& terms, const Mask& mask, const Extent& extent) {
  mask.check(extent);
  check_terms(terms, mask, extent);
  if (!terms.alibi.empty() || terms.relative_bias.data != nullptr || terms.relative_gain.data != nullptr ||
      terms.stablemask) {
    find_positions(terms, mask, extent, *this);
  }
  if (terms.sinks.empty() && !terms.stablemask) return;
  log_z.resize(extent.batch * extent.heads * extent.queries);
  parallel_for(extent.batch * extent.heads, [&](int64_t plane) {
    const int64_t head = plane % extent.heads;
    const std::span<double> own = std::span(log_z).subspan(plane * extent.queries, extent.queries);
    std::ranges::fill(own, terms.sinks.empty() ? -INFINITY : terms.sinks[head]);
    if (!terms.stablemask) return;
    const double gamma = gamma_of(*terms.stablemask, head, extent.heads);
    for (int64_t query = 0; query < extent.queries; ++query) {
      const int32_t position = query_positions[plane / extent.heads * extent.queries + query];
      own[query] = log_add(own[query], log_future(gamma, position, terms.stablemask->horizon));
    }
  });
}

BoolArray dropout_keeps(const ScoreTerms& terms, const Extent& extent) {
  BoolArray keeps{{extent.batch, extent.heads, extent.queries, extent.keys}, {}};
  keeps.values.reserve(element_count(keeps.shape));
  const uint32_t threshold = kernels::drop_threshold(terms.dropout);
  for (int64_t row = 0; row < extent.batch * extent.heads * extent.queries; ++row) {
    const uint64_t stream = fold_in(terms.seed, row / extent.queries);
    const uint32_t row_code = kernels::dropout_row_code(stream, row % extent.queries);
    for (int64_t key = 0; key < extent.keys; ++key) {
      keeps.values.push_back(
          kernels::dropout_draw(row_code, kernels::dropout_key_code(stream, key)) >= threshold ? 1 : 0);
    }
  }
  return keeps;
}

}  // namespace grille
