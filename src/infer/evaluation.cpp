#include "grille/infer/evaluation.h"

#include <algorithm>

#include "grille/io/corpus_file.h"
#include "infer/answer_perplexity.h"
#include "offered/core/fail.h"
#include "offered/core/nearest.h"

namespace grille {
namespace {

BosRule bos_rule(const std::string& name) {
  for (const BosRule rule : {BosRule::document, BosRule::window, BosRule::none}) {
    if (name.empty() || name == to_string(rule)) return rule;
  }
  fail("eval: bos must be document, window or none, not '{}'.", name);
}

PerplexityOptions perplexity_options(const EvaluationOptions& options) {
  return {options.length, options.stride, bos_rule(options.bos), options.limit, options.mask};
}

void check_evaluation(const EvaluationOptions& options) {
  std::vector<std::string_view> tasks(task_names.begin(), task_names.end());
  tasks.insert(tasks.end(), {"perplexity", "cloze"});
  if (std::ranges::count(tasks, options.task) == 0)
    fail("eval: there is no task '{}'. {}", options.task, suggest(options.task, tasks));
  const auto refuse_given = [&](std::initializer_list<std::pair<const char*, bool>> named) {
    for (const auto& [name, is_given] : named) {
      if (is_given) fail("eval: {} does not apply to the task {}.", option(name), options.task);
    }
  };
  if (options.task == "cloze")
    refuse_given({{"stride", options.stride.has_value()},
                  {"bos", !options.bos.empty()},
                  {"by_position", options.by_position}});
  if (options.reads_text()) {
    refuse_given({{"labels", !options.labels.empty()},
                  {"batch_size", options.batch_size.has_value()},
                  {"unshared", options.unshared},
                  {"chat", options.chat}});
  } else {
    refuse_given({{"length", options.length.has_value()},
                  {"stride", options.stride.has_value()},
                  {"bos", !options.bos.empty()},
                  {"by_position", options.by_position},
                  {"separator", options.separator.has_value()}});
  }
  if (options.limit.value_or(1) < 1) fail("eval: the limit must be at least 1, not {}.", *options.limit);
  if (options.system && !options.chat) fail("eval: {} needs {}.", option("system"), option("chat"));
  bos_rule(options.bos);
}

}  // namespace

Evaluation::Evaluation(EvaluationOptions options, const Observer& observer) : options_(std::move(options)) {
  check_evaluation(options_);
  if (!options_.reads_text()) {
    items_ = read_task(options_.task, options_.data,
                       {options_.labels, options_.encoding, options_.format, options_.text_column}, observer);
    items_.resize(std::min(std::ssize(items_), options_.limit.value_or(INT64_MAX)));
    return;
  }
  const io::DataOptions reading{options_.format, options_.text_column, {}, options_.encoding};
  if (options_.task == "perplexity" && !options_.separator && io::holds_answers(options_.data, reading)) {
    if (options_.stride || !options_.bos.empty())
      fail("eval: {} and {} do not apply to prompts with answers.", option("stride"), option("bos"));
    std::vector<io::AnswerRow> rows;
    io::for_each_answer_row(options_.data, reading, observer, [&](io::AnswerRow row) {
      if (std::ssize(rows) < options_.limit.value_or(INT64_MAX)) rows.push_back(std::move(row));
    });
    answers_ = std::make_shared<std::vector<io::AnswerRow>>(std::move(rows));
    return;
  }
  std::string open;
  io::for_each_passage(options_.data, {reading, options_.separator}, observer,
                       [&](std::string_view text, bool ends_document) {
                         open += text;
                         if (ends_document && !open.empty()) documents_.push_back(std::exchange(open, {}));
                       });
  if (documents_.empty()) fail("{}: it holds no text", options_.data);
}

void Evaluation::check(const ModelConfig& config) const {
  if (options_.task == "cloze") return check_cloze(config, {options_.length});
  check_predicts_tokens(config, "eval");
  if (options_.task == "perplexity" && !answers_) check_perplexity(config, perplexity_options(options_));
}

Evaluation::Result Evaluation::run(const LanguageModel& language_model, const Observer& observer) const {
  if (options_.task == "cloze")
    return measure_cloze(language_model, documents_, {options_.length, options_.limit, options_.mask},
                         observer);
  const ScoreOptions scoring{
      .mask = options_.mask, .batch_size = options_.batch_size, .shares = !options_.unshared};
  if (options_.chat) return evaluate_as_chats(language_model, items_, options_.system, scoring, observer);
  if (!options_.reads_text()) return evaluate(language_model, items_, scoring, observer);
  if (answers_) return measure_answers(language_model, *answers_, options_, observer);
  return measure_perplexity(language_model, documents_, perplexity_options(options_), observer);
}

}  // namespace grille
