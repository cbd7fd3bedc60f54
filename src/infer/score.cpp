#include "grille/infer/score.h"

#include <algorithm>
#include <numeric>

#include "grille/core/threads.h"
#include "grille/ops/rowwise.h"
#include "infer/logits.h"
#include "infer/passes.h"
#include "infer/shared_passes.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/numbers.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

constexpr int64_t rows_per_head_run = 192;

struct Read {
  Token token;
  ChoiceScore* score;
  int64_t index;
};

/// Turns states into the log-probabilities that are read from each.
class Scorer {
 public:
  explicit Scorer(const Model& model) : model_(model) {}

  void read(Tensor all, std::span<const std::vector<Read>> reads) {
    const ConstMatrix states = matrix_of(all);
    const int64_t block =
        states.rows == 0 ? 1 : divide_up(states.rows, divide_up(states.rows, rows_per_head_run));
    const Buffer buffer = memory_.buffer(rows_per_head_run, model_.config().vocab_size);
    for (int64_t first = 0; first < states.rows; first += block) {
      const Matrix logits = buffer.view.slice_rows(0, std::min(block, states.rows - first));
      model_.head(states.slice_rows(first, logits.rows), logits);
      std::vector<std::pair<double, int64_t>> rows(logits.rows);  // the normaliser, and the likeliest token
      parallel_for(logits.rows, [&](int64_t row) {
        rows[row] = {log_sum_exp(row_of(logits, row)), kernels::index_of_largest(row_of(logits, row))};
      });
      for (int64_t row = 0; row < logits.rows; ++row) {
        check_finite(rows[row].first);
        for (const Read& read : reads[first + row]) {
          read.score->tokens[read.index] = logits.row(row)[read.token] - rows[row].first;
          if (read.token != rows[row].second) read.score->is_greedy = false;
        }
      }
    }
  }

 private:
  const Model& model_;
  Tape memory_;
};

/// Runs the passes of single questions, a batch at a time.
class Runner {
 public:
  Runner(const Model& model, Scorer& scorer) : model_(model), scorer_(scorer) {}

  void add(std::span<ChoiceScore> scores, ScoringPass pass) {
    if (tokens_ + std::ssize(pass.sequence.tokens) > tokens_per_run) run();
    for (const std::vector<ScoringPass::Read>& reads : pass.reads) {
      reads_.push_back(map_to_vector(
          reads, [&](const auto& read) { return Read{read.token, &scores[read.choice], read.index}; }));
    }
    tokens_ += std::ssize(pass.sequence.tokens);
    pass.sequence.masks = pass.masks.of_each_layer();
    batch_.push_back(std::move(pass.sequence));
  }

  void run() {
    if (batch_.empty()) return;
    scorer_.read(model_.hidden(batch_), reads_);
    batch_.clear();
    reads_.clear();
    tokens_ = 0;
  }

 private:
  const Model& model_;
  Scorer& scorer_;
  std::vector<Sequence> batch_;
  std::vector<std::vector<Read>> reads_;  // for each output of the batch
  int64_t tokens_ = 0;
};

/// The questions whose masks are causal. Each choice is a text of one trie.
class SharedQuestions {
 public:
  SharedQuestions(const Model& model, const LayerMasks& masks) : masks_(masks), passes_(model, masks) {}

  /// Whether it took the question, which must then outlive it.
  bool add(const Question& question, std::span<ChoiceScore> scores) {
    const int64_t length = checked_length(question, masks_);
    if (masks_.follow_prompt() || !passes_.takes(length - 1, length)) return false;
    for (size_t index = 0; index < question.size(); ++index) {
      const Choice& choice = question[index];
      passes_.add(
          {std::span(choice.tokens).first(choice.tokens.size() - 1), choice.first_scored - 1, count_});
      choices_.emplace_back(&choice, &scores[index]);
    }
    ++count_;
    return true;
  }

  int64_t count() const { return count_; }

  void run(const ScoreOptions& options, Scorer& scorer, int64_t total, const Observer& observer) const {
    passes_.run(
        options.batch_size.value_or(count_), options.shares,
        [&](double share) {
          observer.progress(
              {"scoring", total - count_ + static_cast<int64_t>(share * static_cast<double>(count_)), total});
        },
        [&](const Tensor& states, std::span<const std::vector<SharedPasses::Reader>> readers) {
          std::vector<std::vector<Read>> reads(readers.size());
          for (size_t row = 0; row < readers.size(); ++row) {
            for (const auto& [text, token] : readers[row]) {
              const auto [choice, score] = choices_[text];
              reads[row].push_back({choice->tokens[token + 1], score, token + 1 - choice->first_scored});
            }
          }
          scorer.read(states, reads);
        });
  }

 private:
  const LayerMasks& masks_;
  SharedPasses passes_;
  std::vector<std::pair<const Choice*, ChoiceScore*>> choices_;
  int64_t count_ = 0;
};

void check_questions(std::span<const Question> questions, int64_t vocab_size) {
  for (size_t index = 0; index < questions.size(); ++index) {
    if (questions[index].empty()) fail("score: question {} has no choices.", index);
    for (const Choice& choice : questions[index]) {
      if (choice.first_scored < 1 || choice.first_scored >= std::ssize(choice.tokens)) {
        fail(
            "score: a choice of question {} has {} tokens and is scored from {}. It needs a context and a "
            "continuation.",
            index, choice.tokens.size(), choice.first_scored);
      }
      for (const Token token : choice.tokens) {
        if (token < 0 || token >= vocab_size) {
          fail("score: the token {} is outside the model's vocabulary of {}. Is this its tokenizer?", token,
               vocab_size);
        }
      }
    }
  }
}

int64_t context_length(const Question& question) {
  return std::ranges::min(question, {}, &Choice::first_scored).first_scored;
}

// The pads become part of each context, as if they had been typed.
void pad_attended(std::span<Question> batch, Side side, Token pad) {
  int64_t width = 0;
  for (const Question& question : batch) width = std::max(width, context_length(question));
  for (Question& question : batch) {
    const int64_t pads = width - context_length(question);
    for (Choice& choice : question) {
      choice.tokens.insert(choice.tokens.begin() + (side == Side::left ? 0 : choice.first_scored), pads, pad);
      choice.first_scored += pads;
    }
  }
}

}  // namespace

double ChoiceScore::total() const {
  return std::accumulate(tokens.begin(), tokens.end(), 0.0);
}

std::vector<std::vector<double>> score(const Model& model, std::span<const Question> questions,
                                       const ScoreOptions& options, const Observer& observer) {
  return map_to_vector(score_tokens(model, questions, options, observer),
                       [](const auto& choices) { return map_to_vector(choices, &ChoiceScore::total); });
}

std::vector<std::vector<ChoiceScore>> score_tokens(const Model& model, std::span<const Question> questions,
                                                   const ScoreOptions& options, const Observer& observer) {
  check_predicts_tokens(model.config(), "score");
  check_questions(questions, model.config().vocab_size);
  const bool padded = options.padding != Padding::removed;
  const int64_t batch_size = options.batch_size.value_or(padded ? default_padded_batch : 1);
  if (batch_size < 1) fail("score: the batch size must be at least 1, not {}.", batch_size);
  if (options.pad_side && !padded) observer.warn("the pad side has no effect, since padding is removed.");
  const Side side = options.pad_side.value_or(Side::right);
  const LayerMasks masks(model.config(), options.mask, observer);

  std::vector<std::vector<ChoiceScore>> scores;
  for (const Question& question : questions) {
    std::vector<ChoiceScore>& own = scores.emplace_back();
    for (const Choice& choice : question)
      own.push_back({std::vector<double>(choice.tokens.size() - choice.first_scored)});
  }
  Scorer scorer(model);
  Runner runner(model, scorer);
  SharedQuestions shared(model, masks);
  const int64_t total = std::ssize(questions);
  for (int64_t first = 0, count = 0; first < total; first += count) {
    count = std::min(batch_size, total - first);
    std::span<const Question> batch = questions.subspan(first, count);
    std::vector<Question> with_pads;
    if (options.padding == Padding::attended) {
      with_pads.assign(batch.begin(), batch.end());
      pad_attended(with_pads, side, options.pad);
      batch = with_pads;
    }
    std::vector<std::pair<std::span<ChoiceScore>, ScoringPass>> passes;
    int64_t width = 0;
    for (int64_t row = 0; row < count; ++row) {
      const Question& all = batch[row];
      if (!padded && shared.add(all, scores[first + row])) continue;
      const bool has_one_prompt =
          std::ranges::count(all, all[0].first_scored, &Choice::first_scored) == std::ssize(all);
      const int64_t together =
          options.shares && (has_one_prompt || !masks.follow_prompt()) ? std::ssize(all) : 1;
      for (int64_t choice = 0; choice < std::ssize(all); choice += together) {
        for (ScoringPass& pass : passes_for({all.begin() + choice, all.begin() + choice + together},
                                            masks.for_prompt(all[choice].first_scored))) {
          width = std::max(width, std::ssize(pass.sequence.tokens));
          passes.emplace_back(std::span(scores[first + row]).subspan(choice, together), std::move(pass));
        }
      }
    }
    if (!passes.empty()) observer.progress({"scoring", std::max<int64_t>(0, first - shared.count()), total});
    for (auto& [own, pass] : passes) {
      if (options.padding == Padding::masked) pad_hidden(pass, width, side, options.pad);
      runner.add(own, std::move(pass));
    }
    if (options.batch_size) runner.run();
  }
  runner.run();
  shared.run(options, scorer, total, observer);
  observer.progress({"scoring", total, total});
  return scores;
}

}  // namespace grille
