#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"
#include "offered/kernels/attention.h"
#include "offered/kernels/learning.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/decode.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

#ifndef GRILLE_DECODE_SIZES
#define GRILLE_DECODE_SIZES
namespace grille::kernels {

// As in Flash-Decoding, a split of the keys is one thread's task. Its size is fixed, so the sums do not
// depend on the threads.
constexpr int64_t split_keys = 256;
// Each head of a group passes over this many keys while they are in L1.
constexpr int64_t block_keys = 32;

constexpr int64_t partial_header = 16;  // a whole vector, so the values stay aligned

/// One head's softmax over one split is its largest score, its total, and then the weighted values.
inline int64_t partial_floats(const HeadJob& job) {
  return round_up(job.v.columns, 16) + partial_header;
}

}  // namespace grille::kernels
#endif

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE float by_distance(std::span<const float> table, int32_t distance) {
  const auto reach = static_cast<int32_t>(table.size() / 2);
  return table[std::clamp(distance, -reach, reach) + reach];
}

/// In units of log 2.
void score_keys(const HeadJob& job, std::span<const int32_t> keys, float* scores) {
  const int64_t dim = job.k.columns;
  const int64_t count = std::ssize(keys);
  for (int64_t first = 0; first < count; first += 4) {
    const float* rows[4];
    Vector sums[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) {
      rows[n] = job.k.row(keys[std::min(first + n, count - 1)]);
      sums[n] = zero();
    }
    for (int64_t at = 0; at < dim; at += lanes) {
      const Vector query = load_first(job.q.data + at, dim - at);
#pragma GCC unroll 4
      for (int n = 0; n < 4; ++n) sums[n] = hn::MulAdd(query, load_first(rows[n] + at, dim - at), sums[n]);
    }
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) scores[first + n] = sum_of(sums[n]) * (job.scale * log2_e);
  }
  const HeadTerms& terms = job.terms;
  for (int64_t index = 0; terms.changes_scores() && index < count; ++index) {
    const int32_t distance = terms.key_positions[keys[index]] - terms.query_positions[0];
    const float bias = terms.relative_bias.empty() ? 0 : by_distance(terms.relative_bias, distance);
    scores[index] += (bias - terms.alibi * static_cast<float>(std::abs(distance))) * log2_e;
  }
}

void weigh_keys(const HeadJob& job, std::span<const int32_t> keys, float* scores, float* partial) {
  const int64_t count = std::ssize(keys);
  std::fill(scores + count, scores + round_up(count, lanes), -std::numeric_limits<float>::infinity());
  Vector largest = splat(std::numeric_limits<float>::lowest());
  for (int64_t at = 0; at < count; at += lanes) largest = hn::Max(load(scores + at), largest);
  largest = hn::MaxOfLanes(Floats(), largest);
  Vector total = zero();
  for (int64_t at = 0; at < count; at += lanes) {
    const Vector weight = exp2(hn::Sub(load(scores + at), largest));
    total = hn::Add(total, weight);
    store(weight, scores + at);
  }
  partial[0] = hn::GetLane(largest);
  partial[1] = sum_of(total);
  const HeadTerms& terms = job.terms;
  for (int64_t index = 0; !terms.relative_gain.empty() && index < count; ++index)
    scores[index] *=
        by_distance(terms.relative_gain, terms.key_positions[keys[index]] - terms.query_positions[0]);
}

template <int vectors>
HWY_INLINE void mix_columns(ConstMatrix values, std::span<const int32_t> keys, const float* weights,
                            float* out) {
  Vector sums[vectors];
#pragma GCC unroll 4
  for (int n = 0; n < vectors; ++n) sums[n] = load(out + n * lanes);
  for (size_t index = 0; index < keys.size(); ++index) {
    const float* row = values.row(keys[index]);
#pragma GCC unroll 4
    for (int n = 0; n < vectors; ++n)
      sums[n] = hn::MulAdd(splat(weights[index]),
                           vectors == 1 ? load_first(row, values.columns) : load(row + n * lanes), sums[n]);
  }
#pragma GCC unroll 4
  for (int n = 0; n < vectors; ++n) store(sums[n], out + n * lanes);
}

void mix_values(ConstMatrix values, std::span<const int32_t> keys, const float* weights, float* out) {
  int64_t at = 0;
  for (; at + 4 * lanes <= values.columns; at += 4 * lanes)
    mix_columns<4>(values.slice_columns(at, 4 * lanes), keys, weights, out + at);
  for (; at < values.columns; at += lanes)
    mix_columns<1>(values.slice_columns(at, values.columns - at), keys, weights, out + at);
}

}  // namespace

/// `partials` starts as zeros.
void decode_share(std::span<const HeadJob> group, std::span<const int32_t> keys, float* partials) {
  thread_local std::vector<float> scores;
  scores.resize(group.size() * split_keys);
  const int64_t stride = partial_floats(group[0]);
  const auto for_each_block = [&](auto body) {
    for (int64_t first = 0; first < std::ssize(keys); first += block_keys) {
      for (int64_t head = 0; head < std::ssize(group); ++head)
        body(head, keys.subspan(first, std::min(block_keys, std::ssize(keys) - first)),
             &scores[head * split_keys + first]);
    }
  };
  for_each_block([&](int64_t head, auto block, float* own) { score_keys(group[head], block, own); });
  for (int64_t head = 0; head < std::ssize(group); ++head)
    weigh_keys(group[head], keys, &scores[head * split_keys], partials + head * stride);
  for_each_block([&](int64_t head, auto block, float* own) {
    mix_values(group[head].v, block, own, partials + head * stride + partial_header);
  });
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(decode_share);

namespace {

std::vector<int32_t> visible_keys(const Pattern& pattern) {
  std::vector<int32_t> keys;
  keys.reserve(pattern.visible);
  for (const Pattern::Segment& segment : pattern.segments) {
    for (int32_t slot = segment.begin; slot < segment.end; ++slot) {
      if (segment.first_word < 0 || pattern.row_bits[segment.first_word + slot - segment.begin] != 0)
        keys.push_back(pattern.key_at.empty() ? slot : pattern.key_at[slot]);
    }
  }
  return keys;
}

/// `partials` is [splits, partial_floats].
void join_shares(const HeadJob& job, ConstMatrix partials) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  const double log2_z = job.log_z == nullptr ? lowest : *job.log_z * std::numbers::log2e;
  float largest = log2_z <= lowest ? lowest : static_cast<float>(log2_z);
  for (int64_t split = 0; split < partials.rows; ++split) largest = std::max(largest, partials.row(split)[0]);
  float total = log2_z <= lowest ? 0 : std::exp2(static_cast<float>(log2_z) - largest);
  float* out = job.out.data;
  std::fill_n(out, job.out.columns, 0.0F);
  for (int64_t split = 0; split < partials.rows; ++split)
    total += partials.row(split)[1] * std::exp2(partials.row(split)[0] - largest);
  for (int64_t split = 0; split < partials.rows && total != 0; ++split) {
    const float factor = std::exp2(partials.row(split)[0] - largest) / total;
    add_scaled({out, out + job.out.columns}, partials.row(split) + partial_header, factor);
  }
}

}  // namespace

bool can_decode(const HeadJob& job) {
  const HeadTerms& terms = job.terms;
  return job.q.rows == 1 && job.totals == nullptr && job.weights == nullptr && terms.softcap == 0 &&
         terms.bias.data == nullptr && terms.drop_below == 0 && job.pattern->chunk_of.empty();
}

void decode(std::span<const HeadJob> jobs) {
  struct Group {
    std::span<const HeadJob> heads;
    size_t keys;  // among `lists`
    int64_t first_task;
    int64_t splits;
    int64_t first_float;
  };
  std::vector<std::vector<int32_t>> lists;
  std::vector<Group> groups;
  int64_t tasks = 0;
  int64_t floats = 0;
  for (size_t first = 0, end = 0; first < jobs.size(); first = end) {
    const HeadJob& job = jobs[first];
    while (end < jobs.size() && jobs[end].pattern == job.pattern && jobs[end].k.data == job.k.data &&
           jobs[end].v.data == job.v.data && jobs[end].v.columns == job.v.columns)
      ++end;
    if (first == 0 || jobs[first - 1].pattern != job.pattern) lists.push_back(visible_keys(*job.pattern));
    const int64_t splits = std::max<int64_t>(1, divide_up(std::ssize(lists.back()), split_keys));
    groups.push_back({jobs.subspan(first, end - first), lists.size() - 1, tasks, splits, floats});
    tasks += splits;
    floats += splits * static_cast<int64_t>(end - first) * partial_floats(job);
  }
  std::vector<float> partials(floats);
  std::vector<std::atomic<int64_t>> done(groups.size());
  parallel_for(tasks, [&](int64_t task) {
    const auto group = std::ranges::upper_bound(groups, task, {}, &Group::first_task) - 1;
    const int64_t split = task - group->first_task;
    const int64_t own = partial_floats(group->heads[0]);
    const int64_t stride = std::ssize(group->heads) * own;
    const auto rest = std::span(lists[group->keys]).subspan(split * split_keys);
    HWY_DYNAMIC_DISPATCH(decode_share)(group->heads, rest.first(std::min(split_keys, std::ssize(rest))),
                                       &partials[group->first_float + split * stride]);
    if (++done[group - groups.begin()] < group->splits) return;
    for (int64_t head = 0; head < std::ssize(group->heads); ++head)
      join_shares(group->heads[head],
                  {&partials[group->first_float + head * own], group->splits, own, stride});
  });
}

}  // namespace grille::kernels
#endif
