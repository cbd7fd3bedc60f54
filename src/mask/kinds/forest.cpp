#include "mask/kinds/forest.h"

#include <utility>

#include "offered/core/fail.h"

namespace grille::masks {

void check_forest(std::string_view mask, std::span<const int64_t> parents) {
  const int64_t tokens = std::ssize(parents);
  for (int64_t token = 0; token < tokens; ++token) {
    if (parents[token] < -1 || parents[token] >= tokens) {
      fail("{}: token {} has the parent {}, which is neither -1 nor one of the {} tokens.", mask, token,
           parents[token], tokens);
    }
  }
  std::vector<int64_t> reached_from(tokens, -1);
  for (int64_t start = 0; start < tokens; ++start) {
    int64_t token = start;
    for (; token >= 0 && reached_from[token] < 0; token = parents[token]) reached_from[token] = start;
    if (token >= 0 && reached_from[token] == start) {
      fail("{}: token {} is its own ancestor. A root's parent is -1.", mask, token);
    }
  }
}

std::vector<int32_t> depth_first_walk(std::span<const int64_t> parents) {
  const auto tokens = static_cast<int32_t>(parents.size());
  std::vector<int32_t> first_child(tokens + 1, -1);  // by parent + 1
  std::vector<int32_t> next_sibling(tokens);
  for (int32_t token = tokens - 1; token >= 0; --token)
    next_sibling[token] = std::exchange(first_child[parents[token] + 1], token);
  std::vector<int32_t> walk;
  walk.reserve(tokens);
  std::vector<int32_t> waiting{first_child[0]};
  while (walk.size() < parents.size()) {
    const int32_t token = waiting.back();
    waiting.pop_back();
    if (token < 0) continue;
    walk.push_back(token);
    waiting.push_back(next_sibling[token]);
    waiting.push_back(first_child[token + 1]);
  }
  return walk;
}

Forest::Forest(std::span<const int64_t> parents) : chain_of_(parents.size()) {
  for (const int32_t token : depth_first_walk(parents)) {
    const int64_t parent = parents[token];
    if (parent >= 0 && parent == token - 1) {
      chain_of_[token] = chain_of_[parent];
      continue;
    }
    const int32_t own = chain_of_[token] = static_cast<int32_t>(chains_.size());
    Chain chain{.first = token, .above = own, .jump = own};
    if (parent >= 0) {
      const Chain& above = chains_[chain.above = chain_of_[parent]];
      const Chain& far = chains_[above.jump];
      chain.depth = above.depth_of(parent) + 1;
      chain.level = above.level + 1;
      chain.jump = above.level - far.level == far.level - chains_[far.jump].level ? far.jump : chain.above;
    }
    chains_.push_back(chain);
  }
}

void Forest::ancestors_at(int64_t token, RunSpan depths, Runs& out) const {
  out.clear();
  const Chain* chain = &chains_[chain_of_[token]];
  for (int64_t index = std::ssize(depths) - 1; index >= 0; --index) {
    const Run run = depths[index];
    for (int32_t end = run.end; end > run.begin; end = chain->depth) {
      while (chain->depth >= end)
        chain = &chains_[chains_[chain->jump].depth >= end ? chain->jump : chain->above];
      const int32_t shift = chain->first - chain->depth;
      out.push_back({std::max(run.begin, chain->depth) + shift, end + shift});
    }
  }
  std::ranges::reverse(out);
  normalise(out);  // a parent may stand after its child
}

}  // namespace grille::masks
