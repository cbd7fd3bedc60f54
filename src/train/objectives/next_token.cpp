#include <numeric>

#include "offered/infer/layer_masks.h"
#include "offered/io/message.h"
#include "train/objectives/text_objective.h"

namespace grille::train {
namespace {

class NextToken : public TextObjective {
 public:
  using TextObjective::TextObjective;

  std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer,
                                    io::Labels /*labels*/, CorpusWriter& corpus) const override {
    Around around{tokenizer.special().prefix};
    if (*recipe_.data.eos && tokenizer.special().eos) around.after = {*tokenizer.special().eos};
    tokenize_between(path, tokenizer, around, corpus);
    return {};
  }

  void prepare(const Task& task) override {
    if (recipe_.given.data.eos == true && !task.tokenizer.special().eos)
      io::fail_in(recipe_.source, "data.eos is true, but the tokenizer has no end token.");
    const ModelConfig& model = task.model;
    const Corpus& corpus = task.corpus;
    const int64_t length = task.length;
    const NextTokenCheck proof = check_next_token(model.masks, model.heads, length, recipe_.unscored);
    unscored_ = proof.unscored;
    if (proof.leak) refuse_leak(*proof.leak);
    if (unscored_ >= length)
      io::fail_in(recipe_.source, "unscored = {} leaves nothing to score in {} tokens.", unscored_, length);
    int64_t idle = 0;
    for (int64_t document = 0; document < corpus.documents(); ++document)
      idle += corpus.starts[document + 1] - corpus.starts[document] - 1 <= unscored_ ? 1 : 0;
    if (idle == corpus.documents())
      io::fail_in(recipe_.data.train.value_or(recipe_.source),
                  "no document has more than {} tokens, so there is nothing to predict", unscored_ + 1);
    if (idle > 0)
      observer_.warn(fmt::format("{} of {} documents have at most {} tokens, and so nothing to predict.",
                                 idle, corpus.documents(), unscored_ + 1));
  }

  Cutting cutting(int64_t length) const override { return {.length = length, .overlap = 1}; }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                uint64_t /*seed*/) const override {
    // The last of a sequence of random bits is read too, so that a leak shows at every target.
    const int64_t read_beyond = recipe_.data.synthetic ? 1 : 0;
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      if (piece.count <= unscored_) continue;
      Example& example =
          made.emplace_back(Example{{tokens_of(corpus, piece.first, piece.count + read_beyond)},
                                    tokens_of(corpus, piece.first + unscored_ + 1, piece.count - unscored_)});
      if (unscored_ == 0 && read_beyond == 0) continue;
      std::vector<int64_t>& outputs = example.sequence.outputs.emplace(example.targets.size());
      std::iota(outputs.begin(), outputs.end(), unscored_);
    }
    return made;
  }

 private:
  int64_t unscored_ = 0;
};

}  // namespace

std::unique_ptr<Objective> next_token_objective(const FullRecipe& recipe, const Observer& observer) {
  return std::make_unique<NextToken>(recipe, observer);
}

}  // namespace grille::train
