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

#include "kernels/transpose-inl.h"

#ifndef GRILLE_DECODE_SIZES
#define GRILLE_DECODE_SIZES
namespace grille::kernels {

// As in Flash-Decoding, a split of the keys is one thread's task. Its size is fixed, so the sums do not
// depend on the threads.
constexpr int64_t split_keys = 256;
// Each head of a group passes over this many keys while they are in L1.
constexpr int64_t block_keys = 32;

// More would fill enough of a vector of queries for the stripes to be faster.
constexpr int64_t most_decoded_queries = 6;

constexpr int64_t partial_header = 16;  // a whole vector, so the values stay aligned

/// One query's softmax over one split is its largest score, its total, and then the weighted values.
inline int64_t partial_floats(const HeadJob& job) {
  return round_up(job.v.columns, 16) + partial_header;
}

struct SplitHead {
  const HeadJob* job;
  int query;
  float* partial;  // it starts as zeros
};

/// Keys that some query sees.
struct SeenKeys {
  std::span<const int32_t> keys;
  std::span<const uint32_t> seen_by;  // bit r: query r sees the key. Empty if all see all.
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

template <class Stored>
HWY_INLINE Vector load_stored(const Stored* from, int64_t count = lanes) {
  if constexpr (std::is_same_v<Stored, float>) {
    return load_first(from, count);
  } else {
    Stored part[lanes] = {};
    if (count < lanes) from = (std::copy_n(from, count, part), part);
    return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Stored, Floats>(), from));
  }
}

/// Lane n is the sum of the lanes of sums[n].
HWY_INLINE void store_sums(const Vector (&sums)[4], float factor, float* out) {
#if HWY_TARGET == HWY_SCALAR
  for (int n = 0; n < 4; ++n) out[n] = sum_of(sums[n]) * factor;
#else
  Vector square[4] = {sums[0], sums[1], sums[2], sums[3]};
  transpose_blocks(square);
  const hn::CappedTag<float, 4> four;
  hn::StoreU(
      hn::Mul(sum_of_blocks(Floats(), hn::Add(hn::Add(square[0], square[1]), hn::Add(square[2], square[3]))),
              hn::Set(four, factor)),
      four, out);
#endif
}

/// In units of log 2.
template <class Stored>
void score_keys(const SplitHead& head, std::span<const int32_t> keys, const Stored* const* key_rows,
                float* scores) {
  const HeadJob& job = *head.job;
  const float* own_query = job.q.row(head.query);
  const int64_t dim = job.k.columns;
  const int64_t count = std::ssize(keys);
  for (int64_t first = 0; first < count; first += 4) {
    const Stored* rows[4];
    Vector sums[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) {
      rows[n] = key_rows[std::min(first + n, count - 1)];
      sums[n] = zero();
    }
    const auto add = [&](int64_t at, int64_t columns) HWY_ATTR {
      const Vector query = load_first(own_query + at, columns);
#pragma GCC unroll 4
      for (int n = 0; n < 4; ++n) sums[n] = hn::MulAdd(query, load_stored(rows[n] + at, columns), sums[n]);
    };
    int64_t at = 0;
    for (; at + lanes <= dim; at += lanes) add(at, lanes);
    if (at < dim) add(at, dim - at);
    store_sums(sums, job.scale * log2_e, scores + first);
  }
  const HeadTerms& terms = job.terms;
  for (int64_t index = 0; terms.changes_scores() && index < count; ++index) {
    const int32_t distance = terms.key_positions[keys[index]] - terms.query_positions[head.query];
    const float bias = terms.relative_bias.empty() ? 0 : by_distance(terms.relative_bias, distance);
    scores[index] += (bias - terms.alibi * static_cast<float>(std::abs(distance))) * log2_e;
  }
}

void weigh_keys(const SplitHead& head, const SeenKeys& seen, float* scores) {
  const std::span<const int32_t> keys = seen.keys;
  const int64_t count = std::ssize(keys);
  const auto fill_hidden = [&](float value) {
    for (size_t index = 0; index < seen.seen_by.size(); ++index)
      scores[index] = (seen.seen_by[index] >> head.query & 1) != 0 ? scores[index] : value;
  };
  fill_hidden(-std::numeric_limits<float>::infinity());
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
  head.partial[0] = hn::GetLane(largest);
  head.partial[1] = sum_of(total);
  const HeadTerms& terms = head.job->terms;
  if (terms.relative_gain.empty()) return;
  for (int64_t index = 0; index < count; ++index)
    scores[index] *= by_distance(terms.relative_gain,
                                 terms.key_positions[keys[index]] - terms.query_positions[head.query]);
  fill_hidden(0);
}

/// For the columns from `first` on, of which `left` remain.
template <int vectors, class Stored>
HWY_INLINE void mix_columns(std::span<const Stored* const> rows, int64_t first, int64_t left,
                            const float* weights, float* out) {
  Vector sums[vectors];
#pragma GCC unroll 8
  for (int n = 0; n < vectors; ++n) sums[n] = load(out + first + n * lanes);
  for (size_t index = 0; index < rows.size(); ++index) {
    const Stored* row = rows[index] + first;
#pragma GCC unroll 8
    for (int n = 0; n < vectors; ++n)
      sums[n] = hn::MulAdd(splat(weights[index]), load_stored(row + n * lanes, vectors == 1 ? left : lanes),
                           sums[n]);
  }
#pragma GCC unroll 8
  for (int n = 0; n < vectors; ++n) store(sums[n], out + first + n * lanes);
}

template <class Stored>
void mix_values(std::span<const Stored* const> rows, int64_t dim, const float* weights, float* out) {
  int64_t at = 0;
  for (; at + 8 * lanes <= dim; at += 8 * lanes) mix_columns<8>(rows, at, dim - at, weights, out);
  for (; at + 4 * lanes <= dim; at += 4 * lanes) mix_columns<4>(rows, at, dim - at, weights, out);
  for (; at < dim; at += lanes) mix_columns<1>(rows, at, dim - at, weights, out);
}

template <class Stored>
void decode_stored(std::span<const SplitHead> heads, const SeenKeys& seen) {
  thread_local std::vector<float> scores;
  scores.resize(heads.size() * split_keys);
  const std::span<const int32_t> keys = seen.keys;
  const HeadJob& job = *heads[0].job;
  const Stored* key_rows[split_keys];
  const Stored* value_rows[split_keys];
  for (size_t index = 0; index < keys.size(); ++index) {
    const int64_t own = keys[index] - job.shared_k.rows;
    key_rows[index] =
        reinterpret_cast<const Stored*>(own < 0 ? job.shared_k.row(keys[index]) : job.k.row(own));
    value_rows[index] =
        reinterpret_cast<const Stored*>(own < 0 ? job.shared_v.row(keys[index]) : job.v.row(own));
  }
  const auto for_each_block = [&](auto body) {
    for (int64_t first = 0; first < std::ssize(keys); first += block_keys) {
      const auto count = static_cast<size_t>(std::min(block_keys, std::ssize(keys) - first));
      for (int64_t head = 0; head < std::ssize(heads); ++head)
        body(heads[head], first, count, &scores[head * split_keys + first]);
    }
  };
  for_each_block([&](const SplitHead& head, int64_t first, size_t count, float* own) {
    score_keys(head, keys.subspan(first, count), &key_rows[first], own);
  });
  for (int64_t head = 0; head < std::ssize(heads); ++head)
    weigh_keys(heads[head], seen, &scores[head * split_keys]);
  for_each_block([&](const SplitHead& head, int64_t first, size_t count, float* own) {
    // A hidden value's weight is 0, but 0 * NaN is NaN.
    static constexpr Stored zeros[most_head_dim] = {};
    const Stored* visible[block_keys];
    for (size_t key = 0; key < count && !seen.seen_by.empty(); ++key)
      visible[key] = (seen.seen_by[first + key] >> head.query & 1) != 0 ? value_rows[first + key] : zeros;
    mix_values<Stored>({seen.seen_by.empty() ? &value_rows[first] : visible, count}, job.v.columns, own,
                       head.partial + partial_header);
  });
}

}  // namespace

/// These keys lie at the same addresses for all the heads.
void decode_split(std::span<const SplitHead> heads, const SeenKeys& seen) {
  (heads[0].job->key_type == DType::f32 ? decode_stored<float> : decode_stored<hwy::bfloat16_t>)(heads, seen);
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(decode_split);

namespace {

/// The keys that some query of a pattern's one tile sees.
struct KeyList {
  explicit KeyList(const Pattern& pattern) {
    const uint32_t all = (uint32_t{1} << pattern.tiles[0].rows) - 1;
    for (const Pattern::Segment& segment : pattern.segments) {
      size_t count = keys.size();
      keys.resize(count + segment.end - segment.begin);
      seen_by.resize(keys.size(), all);
      for (int32_t slot = segment.begin; slot < segment.end; ++slot) {
        keys[count] = pattern.key_at.empty() ? slot : pattern.key_at[slot];
        if (segment.first_word >= 0)
          seen_by[count] = pattern.row_bits[segment.first_word + slot - segment.begin];
        count += seen_by[count] != 0 ? 1 : 0;
      }
      keys.resize(count);
      seen_by.resize(count);
    }
  }

  std::vector<int32_t> keys;
  std::vector<uint32_t> seen_by;
};

/// `partials` is [splits, partial_floats].
void join_splits(const HeadJob& job, int64_t query, ConstMatrix partials) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  const double log2_z = job.log_z == nullptr ? lowest : job.log_z[query] * std::numbers::log2e;
  float largest = log2_z <= lowest ? lowest : static_cast<float>(log2_z);
  for (int64_t split = 0; split < partials.rows; ++split) largest = std::max(largest, partials.row(split)[0]);
  float total = log2_z <= lowest ? 0 : std::exp2(static_cast<float>(log2_z) - largest);
  float* out = job.out.row(query);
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
  std::span<const uint32_t> seen_by;
  int64_t first_float = 0;  // of its partials: [splits, heads, queries, partial_floats]

  int64_t splits() const { return std::max<int64_t>(1, divide_up(std::ssize(keys), split_keys)); }
  int64_t split_floats() const { return std::ssize(heads) * heads[0].q.rows * partial_floats(heads[0]); }
  std::span<const int32_t> keys_of(int64_t split) const {
    return keys.subspan(split * split_keys, std::min(split_keys, std::ssize(keys) - split * split_keys));
  }
  SeenKeys seen_in(int64_t split) const {
    const std::span<const uint32_t> own = seen_by.subspan(split * split_keys, keys_of(split).size());
    const uint32_t all = (uint32_t{1} << heads[0].q.rows) - 1;
    return {keys_of(split), own.first(std::ranges::count(own, all) == std::ssize(own) ? 0 : own.size())};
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
  // A short sequence keeps the bits that it has when its gradient is wanted.
  const int64_t most = job.k.rows >= 64 ? most_decoded_queries : 1;
  return job.q.rows <= most && job.pattern->tiles.size() == 1 && job.totals == nullptr &&
         job.weights == nullptr && terms.softcap == 0 && terms.bias.data == nullptr &&
         terms.drop_below == 0 && job.pattern->chunk_of.empty();
}

void decode(std::span<const HeadJob> jobs) {
  std::vector<KeyList> lists;
  std::vector<Group> groups;
  int64_t floats = 0;
  for (size_t first = 0, end = 0; first < jobs.size(); first = end) {
    const HeadJob& job = jobs[first];
    while (end < jobs.size() && jobs[end].pattern == job.pattern && jobs[end].k.data == job.k.data &&
           jobs[end].v.data == job.v.data && jobs[end].v.columns == job.v.columns &&
           jobs[end].shared_k.data == job.shared_k.data)
      ++end;
    if (first == 0 || jobs[first - 1].pattern != job.pattern) lists.emplace_back(*job.pattern);
    const Group& group = groups.emplace_back(
        Group{jobs.subspan(first, end - first), lists.back().keys, lists.back().seen_by, floats});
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
        for (int query = 0; query < job.q.rows; ++query, partial += partial_floats(job))
          heads.push_back({&job, query, partial});
      }
    }
    HWY_DYNAMIC_DISPATCH(decode_split)(heads, groups[task.groups[0]].seen_in(task.split));
    for (const size_t index : task.groups) {
      const Group& group = groups[index];
      if (++done[index] < group.splits()) continue;
      const int64_t own = partial_floats(group.heads[0]);
      const int64_t queries = group.heads[0].q.rows;
      for (int64_t row = 0; row < std::ssize(group.heads) * queries; ++row)
        join_splits(group.heads[row / queries], row % queries,
                    {&partials[group.first_float + row * own], group.splits(), own, group.split_floats()});
    }
  });
}

}  // namespace grille::kernels
#endif
