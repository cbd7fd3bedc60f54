#include <algorithm>
#include <map>
#include <numeric>

#include "offered/infer/layer_masks.h"
#include "offered/io/message.h"
#include "train/objectives/answers.h"
#include "train/objectives/shared_prompts.h"
#include "train/objectives/text_objective.h"

namespace grille::train {
namespace {

class NextToken : public TextObjective {
 public:
  using TextObjective::TextObjective;

  TextSource text_of(const std::string& path) const override {
    if (!reads_answers(path)) return TextObjective::text_of(path);
    return [this, path](const auto& visit) {
      io::for_each_answer_row(path, data_options(), {},
                              [&](const io::AnswerRow& row) { visit(io::spoken_text(row)); });
    };
  }

  std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer,
                                    io::Labels /*labels*/, CorpusWriter& corpus) const override {
    if (reads_answers(path))
      return tokenize_answers(path, data_options(), *recipe_.data.eos, tokenizer, corpus, observer_);
    Around around{tokenizer.special().prefix};
    if (*recipe_.data.eos && tokenizer.special().eos) around.after = {*tokenizer.special().eos};
    tokenize_between(path, tokenizer, around, corpus);
    return {};
  }

  void prepare(const Task& task) override {
    if (recipe_.given.data.eos == true && !task.tokenizer.special().eos)
      io::fail_in(recipe_.source, "data.eos is true, but the tokenizer has no end token.");
    if (recipe_.data.loss == "answers" && !has_answers(task.corpus))
      io::fail_in(recipe_.source, "data.loss is \"answers\", but the rows of data.train are text.");
    model_ = &task.model;
    follows_prompt_ = std::ranges::any_of(task.model.masks, &Mask::follows_prompt);
    if (follows_prompt_) return prove_prompt_masks(task);
    const NextTokenCheck proof =
        check_next_token(task.model.masks, task.model.heads, task.length, recipe_.unscored);
    unscored_ = proof.unscored;
    if (proof.leak) refuse_leak(*proof.leak);
    if (unscored_ >= task.length)
      io::fail_in(recipe_.source, "unscored = {} leaves nothing to score in {} tokens.", unscored_,
                  task.length);
    count_cut_answers(task);
    count_idle(task.corpus);
    shares_ = has_answers(task.corpus) && !proof.leak;
  }

  Cutting cutting(int64_t length, const Corpus& corpus) const override {
    return {.length = length, .overlap = 1, .truncates = has_answers(corpus)};
  }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                uint64_t /*seed*/) const override {
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      if (has_answers(corpus)) {
        add_answers(corpus, piece, made);
        continue;
      }
      // The last of a sequence of random bits is read too, so that a leak shows at every target.
      const int64_t read_beyond = recipe_.data.synthetic ? 1 : 0;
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

  std::vector<Example> shared(std::span<const Example> examples) const override {
    if (!shares_ || !model_->shares_prefixes) return {};
    return share_prompts(examples, *model_, unscored_ > 0 ? unscored_ + 1 : 0);
  }

 private:
  bool reads_answers(const std::string& path) const {
    return !recipe_.data.separator && io::holds_answers(path, data_options());
  }

  std::vector<AnswerTokens::Span> targets_in(const Corpus& corpus, int64_t document) const {
    if (recipe_.data.loss != "all") return answers_in(corpus, document);
    return {{1, corpus.starts[document + 1] - corpus.starts[document]}};
  }

  // Under a mask that follows the prompt, all that comes before an answer is its prompt, as when it is
  // generated. So each answer of a chat is an example of its own.
  void add_answers(const Corpus& corpus, const Piece& piece, std::vector<Example>& made) const {
    const size_t before = made.size();
    for (const auto& [first, last] : targets_in(corpus, piece.document)) {
      const int64_t begin = std::max(first, unscored_ + 1);
      const int64_t end = std::min(last, piece.count + 1);
      if (begin >= end) continue;
      if (made.size() == before || follows_prompt_) made.push_back({{.outputs = std::vector<int64_t>()}});
      auto& [sequence, targets, remembered] = made.back();
      sequence.tokens = tokens_of(corpus, piece.first, end - 1);
      for (int64_t target = begin; target < end; ++target) {
        sequence.outputs->push_back(target - 1);
        targets.push_back(corpus.tokens[piece.first + target]);
      }
      if (follows_prompt_) sequence.masks = masks_for(begin);
    }
  }

  std::vector<Mask> masks_for(int64_t prompt) const {
    return LayerMasks(*model_, {}, {}).for_prompt(prompt).of_each_layer();
  }

  /// Each length of a prompt, with the longest example that has it.
  void prove_prompt_masks(const Task& task) {
    if (recipe_.unscored || recipe_.data.loss == "all")
      io::fail_in(recipe_.source,
                  "the mask follows the prompt, so only the answers can be scored. Leave out unscored and "
                  "data.loss.");
    std::map<int64_t, int64_t> longest;
    for (const Corpus* corpus : {&task.corpus, task.valid}) {
      if (corpus == nullptr) continue;
      if (!has_answers(*corpus))
        io::fail_in(recipe_.source,
                    "the mask follows the prompt, but the data is text with no prompts. Set mask = "
                    "\"causal\", or give prompts with answers.");
      for (int64_t document = 0; document < corpus->documents(); ++document) {
        for (const auto& [begin, end] : answers_in(*corpus, document)) {
          if (begin <= task.length) longest[begin] = std::max(longest[begin], std::min(end, task.length));
        }
      }
    }
    count_cut_answers(task);
    for (const auto& [prompt, length] : longest) {
      if (const auto leak = check_next_token(masks_for(prompt), model_->heads, length, prompt - 1).leak)
        return refuse_leak(fmt::format("With a prompt of {} tokens, {}", prompt, *leak));
    }
    shares_ = true;
  }

  void count_cut_answers(const Task& task) const {
    for (const auto& [corpus, path] :
         {std::pair{&task.corpus, recipe_.data.train}, {task.valid, recipe_.data.valid}}) {
      if (corpus == nullptr || !has_answers(*corpus)) continue;
      CutAnswers cut(task.length, unscored_);
      for (int64_t document = 0; document < corpus->documents(); ++document)
        cut.add(targets_in(*corpus, document));
      cut.warn(*path, {{"data.length"}}, observer_);
      if (!cut.leaves_any())
        io::fail_in(*path, "no example has an answer within {} tokens, so there is nothing to predict",
                    task.length);
    }
  }

  void count_idle(const Corpus& corpus) const {
    int64_t idle = 0;
    for (int64_t document = 0; document < corpus.documents() && !has_answers(corpus); ++document)
      idle += corpus.starts[document + 1] - corpus.starts[document] - 1 <= unscored_ ? 1 : 0;
    if (idle == corpus.documents())
      io::fail_in(recipe_.data.train.value_or(recipe_.source),
                  "no document has more than {} tokens, so there is nothing to predict", unscored_ + 1);
    if (idle > 0)
      observer_.warn(fmt::format("{} of {} documents have at most {} tokens, and so nothing to predict.",
                                 idle, corpus.documents(), unscored_ + 1));
  }

  const ModelConfig* model_ = nullptr;
  int64_t unscored_ = 0;
  bool follows_prompt_ = false;
  bool shares_ = false;
};

}  // namespace

std::unique_ptr<Objective> next_token_objective(const FullRecipe& recipe, const Observer& observer) {
  return std::make_unique<NextToken>(recipe, observer);
}

}  // namespace grille::train
