// Finds each token's span from a plan's tiles, in time that follows the plan's size.

#include <bit>
#include <numeric>

#include "grille/core/threads.h"
#include "mask/planner/planes.h"

namespace grille {
namespace {

/// The begins and ends of one plane's queries or keys.
struct SpanView {
  std::span<int32_t> begins;
  std::span<int32_t> ends;

  /// Appends empty spans to `all`.
  SpanView(std::vector<int32_t>& all, int64_t tokens) {
    all.resize(all.size() + 2 * tokens);
    begins = std::span(all).last(2 * tokens).first(tokens);
    ends = std::span(all).last(tokens);
  }

  int64_t pairs() const {
    return std::reduce(ends.begin(), ends.end(), int64_t{0}) -
           std::reduce(begins.begin(), begins.end(), int64_t{0});
  }
};

enum class SpanSide { begin, end };

/// The index that is `step` places from one side of [0, count).
int64_t from_side(SpanSide side, int64_t step, int64_t count) {
  return side == SpanSide::begin ? step : count - 1 - step;
}

// Walks each tile's keys from one side, until each of its rows has seen one.
void bound_queries(const Pattern& pattern, SpanSide side, std::span<int32_t> bounds) {
  for (const Pattern::Tile& tile : pattern.tiles) {
    const std::span<const Pattern::Segment> segments = pattern.segments_of(tile);
    uint32_t waiting = masks::low_bits(tile.rows);
    for (int64_t index = 0; index < std::ssize(segments) && waiting != 0; ++index) {
      const Pattern::Segment& segment = segments[from_side(side, index, std::ssize(segments))];
      for (int64_t step = 0; step < segment.end - segment.begin && waiting != 0; ++step) {
        const int64_t key = segment.begin + from_side(side, step, segment.end - segment.begin);
        uint32_t found = masks::rows_seeing(pattern, tile, segment, key) & waiting;
        for (waiting ^= found; found != 0; found &= found - 1)
          bounds[tile.first_row + std::countr_zero(found)] =
              static_cast<int32_t>(side == SpanSide::begin ? key : key + 1);
      }
    }
  }
}

// Walks the tiles from one side. A key that has been seen links to a later one, so that it is skipped.
void bound_keys(const Pattern& pattern, SpanSide side, std::span<int32_t> bounds) {
  std::vector<int32_t> links(bounds.size() + 1);
  std::iota(links.begin(), links.end(), 0);
  const auto unseen_from = [&](int32_t key) {
    while (links[key] != key) key = links[key] = links[links[key]];
    return key;
  };
  for (int64_t index = 0; index < std::ssize(pattern.tiles); ++index) {
    const Pattern::Tile& tile = pattern.tiles[from_side(side, index, std::ssize(pattern.tiles))];
    for (const Pattern::Segment& segment : pattern.segments_of(tile)) {
      for (int32_t key = unseen_from(segment.begin); key < segment.end; key = unseen_from(key + 1)) {
        const uint32_t rows = masks::rows_seeing(pattern, tile, segment, key);
        if (rows == 0) continue;
        bounds[key] =
            tile.first_row + (side == SpanSide::begin ? std::countr_zero(rows) : 32 - std::countl_zero(rows));
        links[key] = key + 1;
      }
    }
  }
}

// Sweeps down the queries, with the keys whose span holds the current one counted in a Fenwick tree.
int64_t pairs_within_both(const SpanView& queries, const SpanView& keys) {
  struct Change {
    int32_t query;
    int32_t key;
    int32_t count;
  };
  std::vector<Change> changes;
  for (int32_t key = 0; key < std::ssize(keys.begins); ++key) {
    changes.push_back({keys.begins[key], key, 1});
    changes.push_back({keys.ends[key], key, -1});
  }
  std::ranges::stable_sort(changes, {}, &Change::query);
  std::vector<int32_t> sums(keys.begins.size() + 1);
  const auto keys_before = [&](int64_t end) {
    int64_t count = 0;
    for (; end > 0; end &= end - 1) count += sums[end];
    return count;
  };
  int64_t pairs = 0;
  auto change = changes.begin();
  for (int32_t query = 0; query < std::ssize(queries.begins); ++query) {
    for (; change != changes.end() && change->query == query; ++change) {
      for (int64_t node = change->key + 1; node < std::ssize(sums); node += node & -node)
        sums[node] += change->count;
    }
    pairs += keys_before(queries.ends[query]) - keys_before(queries.begins[query]);
  }
  return pairs;
}

}  // namespace

// The spans hold every visible pair, so they are exact if they hold no more than that many.
std::optional<Spans> exact_spans(const Plan& plan) {
  Spans spans;
  for (const Pattern* pattern : masks::patterns_of(plan)) {
    const SpanView queries(spans.of_queries, plan.queries());
    const SpanView keys(spans.of_keys, plan.keys());
    bound_queries(*pattern, SpanSide::begin, queries.begins);
    bound_queries(*pattern, SpanSide::end, queries.ends);
    bound_keys(*pattern, SpanSide::begin, keys.begins);
    bound_keys(*pattern, SpanSide::end, keys.ends);
    if (std::min(queries.pairs(), keys.pairs()) != pattern->visible &&
        pairs_within_both(queries, keys) != pattern->visible)
      return std::nullopt;
    poll_interrupt();
  }
  return spans;
}

}  // namespace grille
