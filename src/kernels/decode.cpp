#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <map>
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

struct SplitHead {
  const HeadJob* job;
  float* partial;  // it starts as zeros
};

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
void score_keys(const HeadJob& job, std::span<const int32_t> keys, const float* const* key_rows,
                float* scores) {
  const int64_t dim = job.k.columns;
  const int64_t count = std::ssize(keys);
  for (int64_t first = 0; first < count; first += 4) {
    const float* rows[4];
    Vector sums[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) {
      rows[n] = key_rows[std::min(first + n, count - 1)];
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

/// For the columns from `first` on, of which `left` remain.
template <int vectors>
HWY_INLINE void mix_columns(std::span<const float* const> rows, int64_t first, int64_t left,
                            const float* weights, float* out) {
  Vector sums[vectors];
#pragma GCC unroll 4
  for (int n = 0; n < vectors; ++n) sums[n] = load(out + first + n * lanes);
  for (size_t index = 0; index < rows.size(); ++index) {
    const float* row = rows[index] + first;
#pragma GCC unroll 4
    for (int n = 0; n < vectors; ++n)
      sums[n] = hn::MulAdd(splat(weights[index]),
                           vectors == 1 ? load_first(row, left) : load(row + n * lanes), sums[n]);
  }
#pragma GCC unroll 4
  for (int n = 0; n < vectors; ++n) store(sums[n], out + first + n * lanes);
}

void mix_values(std::span<const float* const> rows, int64_t dim, const float* weights, float* out) {
  int64_t at = 0;
  for (; at + 4 * lanes <= dim; at += 4 * lanes) mix_columns<4>(rows, at, dim - at, weights, out);
  for (; at < dim; at += lanes) mix_columns<1>(rows, at, dim - at, weights, out);
}

}  // namespace

/// These keys lie at the same addresses for all the heads.
void decode_split(std::span<const SplitHead> heads, std::span<const int32_t> keys) {
  thread_local std::vector<float> scores;
  scores.resize(heads.size() * split_keys);
  const HeadJob& job = *heads[0].job;
  const float* key_rows[split_keys];
  const float* value_rows[split_keys];
  for (size_t index = 0; index < keys.size(); ++index) {
    const int64_t own = keys[index] - job.shared_k.rows;
    key_rows[index] = own < 0 ? job.shared_k.row(keys[index]) : job.k.row(own);
    value_rows[index] = own < 0 ? job.shared_v.row(keys[index]) : job.v.row(own);
  }
  const auto for_each_block = [&](auto body) {
    for (int64_t first = 0; first < std::ssize(keys); first += block_keys) {
      const auto count = static_cast<size_t>(std::min(block_keys, std::ssize(keys) - first));
      for (int64_t head = 0; head < std::ssize(heads); ++head)
        body(heads[head], first, count, &scores[head * split_keys + first]);
    }
  };
  for_each_block([&](const SplitHead& head, int64_t first, size_t count, float* own) {
    score_keys(*head.job, keys.subspan(first, count), &key_rows[first], own);
  });
  for (int64_t head = 0; head < std::ssize(heads); ++head)
    weigh_keys(*heads[head].job, keys, &scores[head * split_keys], heads[head].partial);
  for_each_block([&](const SplitHead& head, int64_t first, size_t count, float* own) {
    mix_values({&value_rows[first], count}, job.v.columns, own, head.partial + partial_header);
  });
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(decode_split);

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
void join_splits(const HeadJob& job, ConstMatrix partials) {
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

/// Neighbouring jobs with the same pattern, keys and values.
struct Group {
  std::span<const HeadJob> heads;
  std::span<const int32_t> keys;
  int64_t first_float = 0;  // of its partials: [splits, heads, partial_floats]

  int64_t splits() const { return std::max<int64_t>(1, divide_up(std::ssize(keys), split_keys)); }
  int64_t split_floats() const { return std::ssize(heads) * partial_floats(heads[0]); }
  std::span<const int32_t> keys_of(int64_t split) const {
    return keys.subspan(split * split_keys, std::min(split_keys, std::ssize(keys) - split * split_keys));
  }
};

/// One split of the keys, for all the groups that have it.
struct Task {
  int64_t split = 0;
  std::vector<size_t> groups;
};

std::vector<Task> tasks_of(std::span<const Group> groups) {
  std::vector<Task> tasks;
  std::map<std::pair<const float*, int64_t>, size_t> of_shared;
  for (size_t index = 0; index < groups.size(); ++index) {
    const ConstMatrix shared = groups[index].heads[0].shared_k;
    for (int64_t split = 0; split < groups[index].splits(); ++split) {
      const std::span<const int32_t> keys = groups[index].keys_of(split);
      size_t task = tasks.size();
      if (!keys.empty() && std::ranges::all_of(keys, [&](int32_t key) { return key < shared.rows; }))
        task = of_shared.try_emplace({shared.data, split}, task).first->second;
      if (task < tasks.size() && std::ranges::equal(keys, groups[tasks[task].groups[0]].keys_of(split))) {
        tasks[task].groups.push_back(index);
      } else {
        tasks.push_back({split, {index}});
      }
    }
  }
  return tasks;
}

}  // namespace

bool can_decode(const HeadJob& job) {
  const HeadTerms& terms = job.terms;
  return job.q.rows == 1 && job.totals == nullptr && job.weights == nullptr && terms.softcap == 0 &&
         terms.bias.data == nullptr && terms.drop_below == 0 && job.pattern->chunk_of.empty();
}

void decode(std::span<const HeadJob> jobs) {
  std::vector<std::vector<int32_t>> lists;
  std::vector<Group> groups;
  int64_t floats = 0;
  for (size_t first = 0, end = 0; first < jobs.size(); first = end) {
    const HeadJob& job = jobs[first];
    while (end < jobs.size() && jobs[end].pattern == job.pattern && jobs[end].k.data == job.k.data &&
           jobs[end].v.data == job.v.data && jobs[end].v.columns == job.v.columns &&
           jobs[end].shared_k.data == job.shared_k.data)
      ++end;
    if (first == 0 || jobs[first - 1].pattern != job.pattern) lists.push_back(visible_keys(*job.pattern));
    const Group& group = groups.emplace_back(Group{jobs.subspan(first, end - first), lists.back(), floats});
    floats += group.splits() * group.split_floats();
  }
  const std::vector<Task> tasks = tasks_of(groups);
  std::vector<float> partials(floats);
  std::vector<std::atomic<int64_t>> done(groups.size());
  parallel_for(std::ssize(tasks), [&](int64_t number) {
    const Task& task = tasks[number];
    thread_local std::vector<SplitHead> heads;
    heads.clear();
    for (const size_t index : task.groups) {
      float* partial = &partials[groups[index].first_float + task.split * groups[index].split_floats()];
      for (const HeadJob& job : groups[index].heads) {
        heads.push_back({&job, partial});
        partial += partial_floats(job);
      }
    }
    HWY_DYNAMIC_DISPATCH(decode_split)(heads, groups[task.groups[0]].keys_of(task.split));
    for (const size_t index : task.groups) {
      const Group& group = groups[index];
      if (++done[index] < group.splits()) continue;
      const int64_t own = partial_floats(group.heads[0]);
      for (int64_t head = 0; head < std::ssize(group.heads); ++head)
        join_splits(group.heads[head],
                    {&partials[group.first_float + head * own], group.splits(), own, group.split_floats()});
    }
  });
}

}  // namespace grille::kernels
#endif
