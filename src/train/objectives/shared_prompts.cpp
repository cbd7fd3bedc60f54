#include "train/objectives/shared_prompts.h"

#include <algorithm>
#include <map>

#include "grille/mask/pack.h"
#include "offered/mask/placement.h"

namespace grille::train {
namespace {

Example as_one_tree(std::span<const Example* const> examples, const ModelConfig& model, int64_t trunk) {
  std::vector<std::vector<int64_t>> ids;
  ids.reserve(examples.size());
  for (const Example* example : examples)
    ids.emplace_back(example->sequence.tokens.begin(), example->sequence.tokens.end());
  const Packed packed = pack(std::vector<std::span<const int64_t>>(ids.begin(), ids.end()));
  const int64_t longest = std::ranges::max(packed.positions) + 1;
  Example tree{{.tokens = {packed.ids.begin(), packed.ids.end()},
                .positions = packed.positions,
                .outputs = std::vector<int64_t>()}};
  // Layers with one mask go on sharing it, and so its plan.
  const std::vector<Mask>& own =
      examples[0]->sequence.masks.empty() ? model.masks : examples[0]->sequence.masks;
  std::vector<Mask>& masks = tree.sequence.masks;
  for (const Mask& mask : own) {
    const size_t twin = std::ranges::find(own, mask) - own.begin();
    masks.push_back(twin < masks.size() ? Mask(masks[twin])
                                        : masks::along_paths(mask, packed.parents, trunk, longest));
  }
  for (size_t index = 0; index < examples.size(); ++index) {
    for (const int64_t output : *examples[index]->sequence.outputs)
      tree.sequence.outputs->push_back(packed.index[index][output]);
    tree.targets.insert(tree.targets.end(), examples[index]->targets.begin(), examples[index]->targets.end());
  }
  return tree;
}

}  // namespace

std::vector<Example> share_prompts(std::span<const Example> examples, const ModelConfig& model,
                                   int64_t trunk) {
  std::map<std::vector<Token>, std::vector<const Example*>> by_trunk;
  for (const Example& example : examples) {
    const Sequence& own = example.sequence;
    const int64_t length = own.masks.empty() ? trunk : own.outputs->front() + 1;
    by_trunk[{own.tokens.begin(), own.tokens.begin() + length}].push_back(&example);
  }
  std::vector<Example> trees;
  trees.reserve(by_trunk.size());
  for (const auto& [start, group] : by_trunk)
    trees.push_back(group.size() == 1 ? *group[0] : as_one_tree(group, model, std::ssize(start)));
  return trees;
}

}  // namespace grille::train
