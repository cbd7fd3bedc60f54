#include <algorithm>
#include <numeric>

#include "grille/mask/check.h"
#include "offered/infer/blanks.h"
#include "train/objectives/targets.h"

namespace grille::train {
namespace {

/// Yang et al., 2019. The targets are the last part of the order, and the tokens stay where they are.
class Permutation : public ClozeObjective {
 public:
  using ClozeObjective::ClozeObjective;

  void prepare(const Task& task) override {
    ClozeObjective::prepare(task);
    orders_context_ = task.model.orders_context;
    std::vector<int64_t> ranks(task.length);
    std::iota(ranks.begin(), ranks.end(), 0);
    Random random(0);
    shuffle(ranks, random);
    const Sequence sample = in_order({}, ranks, {}, *masks_);
    const MaskReport report = check(sample.masks, {.length = task.length,
                                                   .layers = task.model.layers,
                                                   .objective = grille::Objective::permutation,
                                                   .ranks = ranks});
    if (!report.ok()) refuse_leak(report.findings[0].message);
  }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                uint64_t seed) const override {
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      Random random(fold_in(seed, piece.first));
      const std::vector<Token> tokens = wrapped(corpus.tokens.subspan(piece.first, piece.count), *tokenizer_);
      const int64_t remembered =
          std::min(*recipe_.permutation.memory, piece.first - corpus.starts[piece.document]);
      for (int64_t order = 0; order < *recipe_.permutation.orders; ++order) {
        const std::vector<int64_t> targets = draw_targets(tokens, random);
        if (targets.empty()) break;
        Example& example = made.emplace_back(
            Example{in_order(tokens, draw_ranks(std::ssize(tokens), targets, random), targets, *masks_)});
        for (const int64_t position : targets) example.targets.push_back(tokens[position]);
        example.remembered = tokens_of(corpus, piece.first - remembered, remembered);
      }
    }
    return made;
  }

 private:
  std::vector<int64_t> draw_ranks(int64_t count, std::vector<int64_t> targets, Random& random) const {
    std::vector<int64_t> ranks(count);
    if (orders_context_) {
      std::iota(ranks.begin(), ranks.end(), 0);
      shuffle(ranks, random);
    }
    shuffle(targets, random);
    for (int64_t step = 0; step < std::ssize(targets); ++step) ranks[targets[step]] = count + step;
    return ranks;
  }

  bool orders_context_ = false;
};

}  // namespace

std::unique_ptr<Objective> permutation_objective(const FullRecipe& recipe, const Observer& observer) {
  return std::make_unique<Permutation>(recipe, observer);
}

}  // namespace grille::train
