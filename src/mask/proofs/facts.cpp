#include <algorithm>
#include <map>
#include <numeric>

#include "mask/proofs/flow.h"

namespace grille::masks {
namespace {

Labels counting(int64_t length, int32_t step) {
  Labels labels(length);
  for (int32_t position = 0; position < length; ++position) labels[position] = step * position;
  return labels;
}

int64_t farthest(const Labels& reached, int32_t step) {
  int64_t distance = 0;
  for (int32_t position = 0; position < std::ssize(reached); ++position)
    distance = std::max<int64_t>(distance, reached[position] - step * position);
  return distance;
}

/// The tokens that the last position reaches, found from each depth downward. Stacks repeat their masks, so
/// the walks mostly retrace each other; each step is remembered.
class LastField {
 public:
  explicit LastField(int64_t length) : sets_(1, std::vector<bool>(length)) { sets_[0].back() = true; }

  int64_t size_after(std::span<const std::shared_ptr<const Flow>> layers) {
    size_t set = 0;
    for (size_t depth = layers.size(); depth > 0; --depth) {
      const Flow* layer = layers[depth - 1].get();
      const auto [step, is_new] = steps_.try_emplace({set, layer}, set);
      if (is_new) step->second = widen(set, *layer);
      set = step->second;
    }
    return std::ranges::count(sets_[set], true);
  }

 private:
  size_t widen(size_t set, const Flow& layer) {
    Labels members(sets_[set].begin(), sets_[set].end());
    raise(members, layer.to_keys(members));
    std::vector<bool> wider(members.begin(), members.end());
    if (wider == sets_[set]) return set;
    sets_.push_back(std::move(wider));
    return sets_.size() - 1;
  }

  std::vector<std::vector<bool>> sets_;
  std::map<std::pair<size_t, const Flow*>, size_t> steps_;
};

// A key is held from its own step to that of its last reader.
int64_t cache_entries(const Labels& last_reader) {
  std::vector<int64_t> held(last_reader.size() + 1);
  for (int32_t key = 0; key < std::ssize(last_reader); ++key) {
    if (last_reader[key] < key) continue;
    ++held[key];
    --held[last_reader[key] + 1];
  }
  std::partial_sum(held.begin(), held.end(), held.begin());
  return std::ranges::max(held);
}

}  // namespace

MaskFacts find_facts(const Layers& layers, int64_t length) {
  MaskFacts facts;
  const Labels positions = counting(length, 1);
  std::vector<bool> empty(length);
  Labels last_reader(length, no_label);
  Labels last_key(length, no_label);
  for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
    if (std::find(layers.begin(), layer, *layer) != layer) continue;
    const std::vector<bool> own = (*layer)->empty_rows();
    std::transform(own.begin(), own.end(), empty.begin(), empty.begin(), std::logical_or());
    const Labels readers = (*layer)->to_keys(positions);
    facts.cache_entries = std::max(facts.cache_entries, cache_entries(readers));
    raise(last_reader, readers);
    raise(last_key, (*layer)->to_queries(positions));
  }
  for (int32_t position = 0, reach = 0; position < length; ++position) {
    if (empty[position]) facts.empty_rows.push_back(position);
    if (last_reader[position] == no_label) facts.unseen_keys.push_back(position);
    reach = std::max(reach, last_key[position]);
    if (reach > position) facts.cache_exact_from = position + 2;
    if (reach <= position && position + 1 < length) ++facts.exact_cuts;
  }

  Carrier ahead(positions);
  Carrier back(counting(length, -1));
  LastField last(length);
  for (size_t depth = 1; depth <= layers.size(); ++depth) {
    ahead.pass(*layers[depth - 1]);
    back.pass(*layers[depth - 1]);
    facts.receptive_field.push_back({last.size_after(std::span(layers).first(depth)),
                                     farthest(back.labels(), -1), farthest(ahead.labels(), 1)});
  }
  return facts;
}

}  // namespace grille::masks
