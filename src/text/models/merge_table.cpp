#include "text/models/merge_table.h"

#include <queue>

namespace grille::text {
namespace {

/// Up to here, a scan for the best pair at each step beats a heap, and needs no allocation.
constexpr size_t longest_scanned = 48;

}  // namespace

void MergeTable::apply(std::vector<Token>& tokens, size_t begin) const {
  const size_t count = tokens.size() - begin;
  if (count < 2) return;
  Token* first = &tokens[begin];
  tokens.resize(begin +
                (count <= longest_scanned ? apply_by_scanning(first, count) : apply_by_heap(first, count)));
}

size_t MergeTable::apply_by_scanning(Token* tokens, size_t count) const {
  // Entry i is for tokens i and i + 1. An array of Merge would be cleared for every word.
  uint32_t ranks[longest_scanned];
  Token results[longest_scanned];
  const auto look_up = [&](size_t left) {
    const Merge merge = find(tokens[left], tokens[left + 1]);
    ranks[left] = merge.rank;
    results[left] = merge.result;
  };
  for (size_t i = 0; i + 1 < count; ++i) look_up(i);
  while (count > 1) {
    size_t best = 0;
    for (size_t i = 1; i + 1 < count; ++i) best = ranks[i] < ranks[best] ? i : best;
    if (ranks[best] == Merge::never) break;
    tokens[best] = results[best];
    --count;
    for (size_t i = best + 1; i < count; ++i) tokens[i] = tokens[i + 1];
    for (size_t i = best + 1; i + 1 < count; ++i) {
      ranks[i] = ranks[i + 1];
      results[i] = results[i + 1];
    }
    if (best > 0) look_up(best - 1);
    if (best + 1 < count) look_up(best);
  }
  return count;
}

size_t MergeTable::apply_by_heap(Token* tokens, size_t count) const {
  struct Link {
    uint32_t previous;
    uint32_t next;  // `count` for the last token
    Merge merge;    // with the next token
  };
  std::vector<Link> links(count);
  // rank << 32 | position. An entry whose rank is no longer that of its position is skipped.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> candidates;
  const auto look_up = [&](uint32_t left) {
    Link& link = links[left];
    link.merge = link.next < count ? find(tokens[left], tokens[link.next]) : Merge{};
    if (link.merge.rank != Merge::never) candidates.push(uint64_t{link.merge.rank} << 32 | left);
  };
  for (uint32_t i = 0; i < count; ++i) {
    links[i] = {.previous = i - 1, .next = i + 1};
    look_up(i);
  }
  while (!candidates.empty()) {
    const uint32_t rank = candidates.top() >> 32;
    const auto left = static_cast<uint32_t>(candidates.top());
    candidates.pop();
    Link& link = links[left];
    if (link.merge.rank != rank) continue;
    tokens[left] = link.merge.result;
    links[link.next].merge = {};
    link.next = links[link.next].next;
    if (link.next < count) links[link.next].previous = left;
    look_up(left);
    if (left > 0) look_up(link.previous);
  }
  size_t kept = 0;
  for (uint32_t i = 0; i < count; i = links[i].next) tokens[kept++] = tokens[i];
  return kept;
}

}  // namespace grille::text
