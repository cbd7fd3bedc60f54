#include "grille/mask/pack.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <unordered_map>

#include "offered/core/fail.h"

namespace grille {
namespace {

/// Sorts sequences that agree below `depth` by their token there, and returns where each group ends. Those
/// that have none come first, each on its own.
template <class Id>
std::vector<int64_t> group_by_token(std::span<const std::span<const Id>> sequences, size_t depth,
                                    std::span<int64_t> members) {
  std::unordered_map<Id, int64_t> first_with;
  std::vector<std::pair<int64_t, int64_t>> keyed;
  keyed.reserve(members.size());
  for (const int64_t member : members) {
    const std::span<const Id> own = sequences[member];
    keyed.emplace_back(own.size() == depth ? -1 : first_with.try_emplace(own[depth], member).first->second,
                       member);
  }
  std::ranges::sort(keyed);
  std::vector<int64_t> ends;
  for (int64_t place = 0; place < std::ssize(keyed); ++place) {
    members[place] = keyed[place].second;
    if (place + 1 == std::ssize(keyed) || keyed[place].first < 0 ||
        keyed[place].first != keyed[place + 1].first)
      ends.push_back(place + 1);
  }
  return ends;
}

// A radix sort from the first token on, which reads each token at most twice.
template <class Id>
PrefixOrder order_by_prefix(std::span<const std::span<const Id>> sequences) {
  PrefixOrder order{std::vector<int64_t>(sequences.size()), std::vector<int64_t>(sequences.size())};
  std::iota(order.sequences.begin(), order.sequences.end(), 0);
  struct Group {
    int64_t begin;
    int64_t end;
    size_t depth;
  };
  std::vector<Group> waiting{{0, std::ssize(sequences), 0}};
  while (!waiting.empty()) {
    Group group = waiting.back();
    waiting.pop_back();
    const std::span<int64_t> members =
        std::span(order.sequences).subspan(group.begin, group.end - group.begin);
    if (members.size() < 2) continue;
    const auto agrees = [&](int64_t member) {
      return group.depth < sequences[member].size() &&
             sequences[member][group.depth] == sequences[members[0]][group.depth];
    };
    while (std::ranges::all_of(members, agrees)) ++group.depth;
    int64_t begin = 0;
    for (const int64_t end : group_by_token(sequences, group.depth, members)) {
      if (begin > 0) order.shared[group.begin + begin] = static_cast<int64_t>(group.depth);
      waiting.push_back({group.begin + begin, group.begin + end, group.depth + 1});
      begin = end;
    }
  }
  return order;
}

/// The sequences at the places [begin, end) of the order.
Packed pack_places(std::span<const std::span<const int64_t>> sequences, const PrefixOrder& order,
                   int64_t begin, int64_t end) {
  Packed packed{.sequences = {order.sequences.begin() + begin, order.sequences.begin() + end}};
  std::ranges::sort(packed.sequences);
  packed.index.resize(end - begin);
  std::vector<int64_t> path;
  for (int64_t place = begin; place < end; ++place) {
    const int64_t own = order.sequences[place];
    path.resize(place == begin ? 0 : order.shared[place]);
    for (const int64_t id : sequences[own].subspan(path.size())) {
      packed.positions.push_back(std::ssize(path));
      packed.parents.push_back(path.empty() ? -1 : path.back());
      path.push_back(std::ssize(packed.ids));
      packed.ids.push_back(id);
    }
    packed.index[std::ranges::lower_bound(packed.sequences, own) - packed.sequences.begin()] = path;
  }
  return packed;
}

}  // namespace

PrefixOrder prefix_order(std::span<const std::span<const int32_t>> sequences) {
  return order_by_prefix(sequences);
}

PrefixOrder prefix_order(std::span<const std::span<const int64_t>> sequences) {
  return order_by_prefix(sequences);
}

double Packed::saving() const {
  double before = 0;
  for (const std::vector<int64_t>& slots : index) before += static_cast<double>(slots.size());
  return ids.empty() ? 1 : before / static_cast<double>(ids.size());
}

Packed pack(std::span<const std::span<const int64_t>> sequences) {
  return pack_places(sequences, prefix_order(sequences), 0, std::ssize(sequences));
}

// A trie that starts at a place repeats what that sequence shared. The best cuts before each place follow
// from the cheapest start that still fits, and those starts are a window that only moves on.
std::vector<Packed> pack(std::span<const std::span<const int64_t>> sequences, int64_t max_tokens) {
  if (max_tokens < 1) fail("pack: max_tokens must be at least 1, not {}.", max_tokens);
  const int64_t count = std::ssize(sequences);
  for (int64_t own = 0; own < count; ++own) {
    if (std::ssize(sequences[own]) > max_tokens)
      fail("pack: sequence {} has {} tokens, but max_tokens is {}.", own, sequences[own].size(), max_tokens);
  }
  const PrefixOrder order = prefix_order(sequences);
  using Cost = std::pair<int64_t, int64_t>;  // repeated tokens, and tries
  struct Start {
    int64_t place;
    int64_t origin;  // its trie has the tokens of the whole trie so far, less these
    Cost cost;
  };
  std::deque<Start> starts;
  std::vector<int64_t> best_start(count);
  Cost best;
  for (int64_t place = 0, tokens = 0; place < count; ++place) {
    const int64_t shared = order.shared[place];
    const Start own{place, tokens - shared, {best.first + shared, best.second + 1}};
    while (!starts.empty() && starts.back().cost >= own.cost) starts.pop_back();
    starts.push_back(own);
    tokens += std::ssize(sequences[order.sequences[place]]) - shared;
    while (tokens - starts.front().origin > max_tokens) starts.pop_front();
    best = starts.front().cost;
    best_start[place] = starts.front().place;
  }
  std::vector<Packed> tries;
  for (int64_t end = count; end > 0; end = best_start[end - 1])
    tries.push_back(pack_places(sequences, order, best_start[end - 1], end));
  std::ranges::reverse(tries);
  return tries;
}

}  // namespace grille
