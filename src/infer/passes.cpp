#include "infer/passes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "offered/core/fail.h"
#include "offered/mask/placement.h"

namespace grille {
namespace {

/// The choices without their last tokens, which are scored but never run, merged where they start alike.
struct Trie {
  int64_t trunk = 0;  // leading tokens that are context in every choice
  std::vector<Token> tokens;
  std::vector<int64_t> parents;
  std::vector<int64_t> depths;
  std::map<int64_t, std::vector<ScoringPass::Read>> reads;  // by the node that predicts them

  int64_t add(int64_t parent, Token token) {
    tokens.push_back(token);
    parents.push_back(parent);
    depths.push_back(parent < 0 ? 0 : depths[parent] + 1);
    return std::ssize(tokens) - 1;
  }
};

Trie trie_of(const Question& question) {
  const std::vector<Token>& first = question[0].tokens;
  Trie trie{.trunk = std::ssize(first)};
  for (const Choice& choice : question) {
    const int64_t common = std::ranges::mismatch(first, choice.tokens).in1 - first.begin();
    trie.trunk = std::min({trie.trunk, common, choice.first_scored});
  }
  for (int64_t depth = 0; depth < trie.trunk; ++depth) trie.add(depth - 1, first[depth]);
  std::map<std::pair<int64_t, Token>, int64_t> children;
  for (size_t index = 0; index < question.size(); ++index) {
    const Choice& choice = question[index];
    int64_t node = trie.trunk - 1;
    for (int64_t depth = trie.trunk; depth < std::ssize(choice.tokens); ++depth) {
      const Token token = choice.tokens[depth];
      if (depth >= choice.first_scored)
        trie.reads[node].push_back({.token = token, .choice = index, .index = depth - choice.first_scored});
      if (depth + 1 == std::ssize(choice.tokens)) break;
      const auto [child, is_new] = children.try_emplace({node, token});
      if (is_new) child->second = trie.add(node, token);
      node = child->second;
    }
  }
  return trie;
}

void read_at(ScoringPass& pass, int64_t row, const std::vector<ScoringPass::Read>& reads) {
  if (!pass.sequence.outputs) pass.sequence.outputs.emplace();
  pass.reads.push_back(reads);
  pass.sequence.outputs->push_back(row);
}

}  // namespace

int64_t checked_length(const Question& question, const LayerMasks& masks) {
  int64_t length = 0;
  for (const Choice& choice : question) length = std::max(length, std::ssize(choice.tokens));
  if (masks.length().value_or(length) != length) {
    fail(
        "mask: its data covers {} tokens, but a context with its longest continuation has {}. A mask without "
        "data, such as window(256), fits every text.",
        *masks.length(), length);
  }
  return length;
}

std::vector<ScoringPass> passes_for(const Question& question, const LayerMasks& masks) {
  const Trie trie = trie_of(question);
  const int64_t length = checked_length(question, masks);
  const std::vector<int64_t> positions = masks.positions(length);
  const std::vector<bool> exact = masks.placed(0, length).exact_cuts(length - 1);

  if (std::all_of(exact.begin() + trie.trunk, exact.end(), std::identity())) {
    ScoringPass pass{masks.wrapped([&](const Mask& mask) {
                       return masks::along_paths(mask, trie.parents, trie.trunk, length);
                     }),
                     {.tokens = trie.tokens}};
    for (const int64_t depth : trie.depths) pass.sequence.positions.push_back(positions[depth]);
    pass.sequence.depths = trie.depths;
    for (const auto& [node, reads] : trie.reads) read_at(pass, node, reads);
    return {std::move(pass)};
  }

  const LayerMasks placed = masks.placed(0, length);
  std::vector<ScoringPass> passes;
  for (const auto& [last, reads] : trie.reads) {
    const int64_t count = trie.depths[last] + 1;
    ScoringPass& pass = passes.emplace_back(ScoringPass{
        placed,
        {.tokens = std::vector<Token>(count), .positions = {positions.begin(), positions.begin() + count}}});
    pass.sequence.depths.resize(count);
    std::iota(pass.sequence.depths.begin(), pass.sequence.depths.end(), 0);
    for (int64_t node = last; node >= 0; node = trie.parents[node])
      pass.sequence.tokens[trie.depths[node]] = trie.tokens[node];
    read_at(pass, count - 1, reads);
  }
  return passes;
}

void pad_hidden(ScoringPass& pass, int64_t width, Side side, Token pad) {
  Sequence& sequence = pass.sequence;
  const int64_t real = std::ssize(sequence.tokens);
  const int64_t before = side == Side::left ? width - real : 0;
  sequence.tokens.insert(sequence.tokens.begin(), before, pad);
  sequence.tokens.resize(width, pad);
  sequence.positions.insert(sequence.positions.begin(), before, 0);
  sequence.positions.resize(width, 0);
  sequence.depths.clear();
  for (int64_t& row : *sequence.outputs) row += before;
  pass.masks = pass.masks.placed(before, real);
}

}  // namespace grille
