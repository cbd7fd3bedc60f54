#include "offered/infer/blanks.h"
#include "train/objectives/targets.h"

namespace grille::train {
namespace {

/// Devlin et al., 2019.
class Masked : public ClozeObjective {
 public:
  using ClozeObjective::ClozeObjective;

  void prepare(const Task& task) override {
    ClozeObjective::prepare(task);
    mask_token_ = mask_token_of(task.model, task.tokenizer);
    for (Token token = 0; token < std::min(task.tokenizer.vocab_size(), task.model.vocab_size); ++token) {
      if (!task.tokenizer.is_special(token)) ordinary_.push_back(token);
    }
  }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                uint64_t seed) const override {
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      Random random(fold_in(seed, piece.first));
      const std::vector<Token> tokens = wrapped(corpus.tokens.subspan(piece.first, piece.count), *tokenizer_);
      const std::vector<int64_t> targets = draw_targets(tokens, random);
      if (targets.empty()) continue;
      Example& example = made.emplace_back(Example{with_blanks(tokens, targets, mask_token_, *masks_)});
      for (const int64_t position : targets) {
        example.targets.push_back(tokens[position]);
        const double draw = random.uniform();
        if (draw >= 0.8)
          example.sequence.tokens[position] =
              draw < 0.9 ? ordinary_[random.between(0, std::ssize(ordinary_) - 1)] : tokens[position];
      }
    }
    return made;
  }

 private:
  Token mask_token_ = 0;
  std::vector<Token> ordinary_;
};

}  // namespace

std::unique_ptr<Objective> masked_objective(const FullRecipe& recipe, const Observer& observer) {
  return std::make_unique<Masked>(recipe, observer);
}

}  // namespace grille::train
