#include "infer/answer_perplexity.h"

#include <algorithm>

#include "grille/io/corpus_file.h"
#include "offered/core/fail.h"
#include "offered/infer/answers.h"

namespace grille {

Perplexity measure_answers(const LanguageModel& language_model, std::span<const io::AnswerRow> rows,
                           const EvaluationOptions& options, const Observer& observer) {
  const ModelConfig& config = language_model.model.config();
  check_predicts_tokens(config, "eval");
  Perplexity result{.length = options.length.value_or(usual_window_length(config)), .of_answers = true};
  check_window_length(config, result.length, observer);
  const Tokenizer tokenizer = for_answers(language_model.tokenizer, rows, observer);

  CutAnswers cut(result.length);
  std::vector<Question> questions;
  for (const auto& [tokens, answers] : encode_answers(tokenizer, rows)) {
    cut.add(answers);
    Question question;
    for (const auto& [begin, whole] : answers) {
      const int64_t end = std::min(whole, result.length + 1);
      if (begin >= end) continue;
      question.push_back({{tokens.begin(), tokens.begin() + end}, begin});
      const std::string text = tokenizer.decode(std::span(question.back().tokens).subspan(begin));
      result.bytes += std::ssize(text);
      result.words += std::ssize(io::words_of(text));
    }
    if (!question.empty()) questions.push_back(std::move(question));
  }
  cut.warn(options.data, compose("{}", option("length")), observer);
  if (questions.empty()) fail("eval: no example has an answer within {} tokens.", result.length);

  result.windows = std::ssize(questions);
  result.loss_by_position.resize(result.length);
  result.tokens_by_position.resize(result.length);
  std::vector<WindowTotal> totals(questions.size());
  const auto scores = score_tokens(language_model.model, questions, {options.mask}, observer);
  for (size_t index = 0; index < questions.size(); ++index) {
    for (size_t own = 0; own < scores[index].size(); ++own)
      add_scores(scores[index][own], questions[index][own].first_scored - 1, totals[index], result);
  }
  finish_perplexity(result, totals);
  return result;
}

}  // namespace grille
