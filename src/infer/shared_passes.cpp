#include "infer/shared_passes.h"

#include <algorithm>
#include <set>

#include "infer/passes.h"
#include "infer/prefix_walk.h"
#include "offered/core/map_to_vector.h"

namespace grille {
namespace {

using Readers = std::vector<SharedPasses::Reader>;

/// For each place, the readers of its own tokens. Later texts may be among them.
std::vector<Readers> readers_by_place(const PrefixWalk& walk, std::span<const SharedPasses::Text> texts) {
  std::vector<Readers> readers(walk.size());
  std::vector<int64_t> owners;  // of the current path, from its root
  for (int64_t place = 0; place < walk.size(); ++place) {
    while (!owners.empty() && walk.shared(owners.back()) >= walk.shared(place)) owners.pop_back();
    owners.push_back(place);
    const SharedPasses::Text& text = texts[walk.text_at(place)];
    auto owner = owners.rbegin();
    for (int64_t token = std::ssize(text.tokens) - 1; token >= text.first_read; --token) {
      while (walk.shared(*owner) > token) ++owner;
      readers[*owner].push_back({walk.text_at(place), token});
    }
  }
  return readers;
}

int64_t end_of_pass(const PrefixWalk& walk, std::span<const SharedPasses::Text> texts, int64_t most_items) {
  std::set<int64_t> items;
  int64_t end = walk.done();
  for (int64_t tokens = 0; end < walk.size(); tokens += walk.own(end++)) {
    if (walk.own(end) == 0) continue;
    items.insert(texts[walk.text_at(end)].item);
    if (tokens > 0 && (tokens + walk.own(end) > tokens_per_run || std::ssize(items) > most_items)) break;
  }
  return end;
}

}  // namespace

bool SharedPasses::takes(int64_t tokens, int64_t length) {
  if (!model_.config().shares_prefixes) return false;
  const auto [known, is_new] = is_causal_.try_emplace({tokens, length});
  if (is_new) known->second = masks_.is_causal(tokens, tokens, length);
  return known->second;
}

void SharedPasses::run(int64_t most_items, bool shares, const std::function<void(double)>& on_progress,
                       const Visit& visit) const {
  PrefixWalk walk(model_.config(), masks_, map_to_vector(texts_, &Text::tokens), shares);
  std::vector<Readers> by_place = readers_by_place(walk, texts_);
  while (walk.done() < walk.size()) {
    const int64_t first = walk.done();
    on_progress(static_cast<double>(first) / static_cast<double>(walk.size()));
    Sequence sequence = walk.next(end_of_pass(walk, texts_, most_items), false);
    std::vector<Readers> by_output;
    for (int64_t place = first; place < walk.done(); ++place) {
      std::ranges::sort(by_place[place], {}, &Reader::token);
      for (const Reader& reader : by_place[place]) {
        const int64_t row = walk.row_of(place, reader.token);
        if (by_output.empty() || sequence.outputs->back() != row) {
          sequence.outputs->push_back(row);
          by_output.emplace_back();
        }
        by_output.back().push_back(reader);
      }
    }
    visit(model_.hidden({&sequence, 1}), by_output);
  }
}

}  // namespace grille
