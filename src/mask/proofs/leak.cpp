#include "mask/proofs/leak.h"

#include <algorithm>
#include <map>

namespace grille::masks {
namespace {

using SharedLabels = std::shared_ptr<const Labels>;
/// The content stream's labels before each layer, along paths of at most some number of hops. Layers that
/// change nothing share their labels, which saves both memory and steps.
using Stack = std::vector<SharedLabels>;

/// `Flow::to_queries`, remembering each layer's last answer.
class Reader {
 public:
  const Labels& read(const Flow& layer, const SharedLabels& labels) {
    auto& [input, output] = last_[&layer];
    if (input != labels) output = layer.to_queries(*labels);
    input = labels;
    return output;
  }

 private:
  std::map<const Flow*, std::pair<SharedLabels, Labels>> last_;
};

Stack one_hop_more(const Layers& content, const Stack& fewer, Reader& reader) {
  Stack stack = {fewer[0]};
  for (size_t layer = 0; layer + 1 < content.size(); ++layer) {
    Labels next = *stack.back();
    const bool changed = raise(next, reader.read(*content[layer], fewer[layer]));
    if (next == *fewer[layer + 1]) {
      stack.push_back(fewer[layer + 1]);
    } else {
      stack.push_back(changed ? std::make_shared<const Labels>(std::move(next)) : stack.back());
    }
  }
  return stack;
}

// `path` ends at a state before `layer` that holds `label`. This follows it down to the token.
void trace(const Layers& content, const std::vector<Stack>& stacks, size_t layer, int32_t label,
           std::vector<Hop>& path) {
  for (size_t hops = stacks.size() - 1; layer > 0; --layer) {
    const int64_t at = path.back().key;
    if ((*stacks[hops][layer - 1])[at] == label) continue;
    path.push_back(content[layer - 1]->hop_to(at, *stacks[--hops][layer - 1], label));
    path.back().layer = static_cast<int64_t>(layer);
  }
}

// There must be a leak. Where layers differ, the path that ends soonest may not have the fewest hops, so
// the search goes by hops.
std::vector<Hop> shortest_path(const Layers& content, const Layers& observed, const LeakQuestion& question) {
  Reader reader;
  std::vector<Stack> stacks = {Stack(content.size(), std::make_shared<const Labels>(question.tokens))};
  while (stacks.size() <= content.size()) {
    for (size_t layer = 0; layer < content.size(); ++layer) {
      const SharedLabels& below = stacks.back()[layer];
      const Labels& seen = reader.read(*observed[layer], below);
      const auto first = std::ranges::mismatch(seen, question.limits, std::less_equal()).in1;
      if (first == seen.end()) continue;
      std::vector<Hop> path = {observed[layer]->hop_to(first - seen.begin(), *below, *first)};
      path[0].layer = static_cast<int64_t>(layer) + 1;
      trace(content, stacks, layer, *first, path);
      return path;
    }
    stacks.push_back(one_hop_more(content, stacks.back(), reader));
  }
  return {};
}

}  // namespace

std::optional<Leak> find_leak(const Layers& content, const Layers& observed, const LeakQuestion& question) {
  Carrier carrier(question.tokens);
  Labels reached(question.tokens.size(), no_label);
  const bool one_stream = content == observed;
  for (size_t layer = 0; layer < content.size(); ++layer) {
    if (!one_stream) raise(reached, observed[layer]->to_queries(carrier.labels()));
    carrier.pass(*content[layer]);
  }
  if (one_stream) reached = carrier.labels();
  Leak leak{std::vector<bool>(reached.size())};
  std::transform(reached.begin(), reached.end(), question.limits.begin(), leak.positions.begin(),
                 std::greater());
  if (std::ranges::count(leak.positions, true) == 0) return std::nullopt;
  leak.path = shortest_path(content, observed, question);
  return leak;
}

}  // namespace grille::masks
