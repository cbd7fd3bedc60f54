#include "grille/infer/classify.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "grille/core/threads.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/utf8.h"
#include "offered/infer/label_head.h"
#include "offered/infer/prompt.h"

namespace grille {
namespace {

std::string_view trim_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

class QuestionBuilder {
 public:
  QuestionBuilder(const LanguageModel& language_model, const ClassifyOptions& options)
      : language_model_(language_model),
        options_(options),
        limit_(language_model.model.config().max_length) {}

  Question build(std::string_view text) const {
    Prompt prompt = fill_prompt(options_.prompt_template, text);
    prompt.text.erase(prompt.text.find_last_not_of(' ') + 1);
    for (ByteRange& range : prompt.literal) {
      range = {std::min(range.begin, prompt.text.size()), std::min(range.end, prompt.text.size())};
    }
    const auto ending_of = [&](const std::string& label) {
      return (prompt.text.ends_with('\n') ? "" : " ") + std::string(trim_spaces(label));
    };
    return question_of(language_model_, prompt, map_to_vector(options_.labels, ending_of));
  }

  bool fits(const Question& question) const {
    return std::ranges::all_of(question,
                               [&](const Choice& choice) { return std::ssize(choice.tokens) <= limit_; });
  }

  /// Keeps as many of the text's first characters as fit. The search doubles from the short end, so that
  /// a huge text is not tokenized again and again.
  Question build_cut(std::string_view text) const {
    Question best = build({});
    if (!fits(best))
      fail("classify: the template and a label alone take more than the model's {} tokens.", limit_);
    size_t fitting = 0;
    size_t too_long = text.size();
    while (too_long - fitting > 1) {
      const size_t bytes = std::min(2 * fitting + limit_, (fitting + too_long) / 2);
      size_t end = bytes;
      while (end > 0 && is_continuation(text[end])) --end;
      Question question = build(text.substr(0, end));
      if (fits(question)) {
        best = std::move(question);
        fitting = bytes;
      } else {
        too_long = bytes;
      }
    }
    return best;
  }

 private:
  const LanguageModel& language_model_;
  const ClassifyOptions& options_;
  int64_t limit_;
};

/// Such as {query}, or {{text}}, whose outer braces would be left.
void warn_of_placeholders(std::string_view prompt_template, const Observer& observer) {
  std::set<std::string_view> seen{"{text}"};
  for (size_t open = prompt_template.find('{'); open != std::string_view::npos;) {
    const size_t close = prompt_template.find('}', open);
    if (close == std::string_view::npos) return;
    const size_t end = std::min(prompt_template.find_first_not_of('}', close), prompt_template.size());
    const std::string_view name = prompt_template.substr(open, end - open);
    const size_t inner = name.find('{', name.find_first_not_of('{'));
    const bool is_json =
        inner != std::string_view::npos || name.find_first_of("\"\n") != std::string_view::npos;
    if (!is_json && seen.insert(name.starts_with("{text}") ? "{text}" : name).second)
      observer.warn(name == "{label}"
                        ? "{label} in the template stays as it is: each label is put after the prompt."
                        : fmt::format("{} in the template stays as it is: only {{text}} is filled.", name));
    open = inner != std::string_view::npos ? open + inner : prompt_template.find('{', end);
  }
}

Classification classify_by_prompt(const LanguageModel& language_model, std::span<const std::string> texts,
                                  const ClassifyOptions& options, const Observer& observer) {
  check_predicts_tokens(language_model.model.config(), "classify");
  if (!options.pairs.empty())
    fail("classify: only a model with a head of labels reads pairs. Join the two texts in one column.");
  if (options.labels.empty())
    fail("classify: this model has no head of labels, so name the labels to score.");
  warn_of_placeholders(options.prompt_template, observer);
  const QuestionBuilder builder(language_model, options);
  std::vector<Question> questions(texts.size());
  std::vector<uint8_t> was_cut(texts.size());
  parallel_for(std::ssize(texts), [&](int64_t row) {
    questions[row] = builder.build(texts[row]);
    was_cut[row] = builder.fits(questions[row]) ? 0 : 1;
    if (was_cut[row] != 0) questions[row] = builder.build_cut(texts[row]);
  });
  Classification result{.labels = options.labels};
  for (int64_t row = 0; row < std::ssize(texts); ++row) {
    if (was_cut[row] != 0) result.cut.push_back(row);
  }
  result.scores =
      score(language_model.model, questions,
            {.mask = options.mask,
             .padding = options.padding,
             .batch_size = options.batch_size,
             .pad_side = options.pad_side,
             .pad = options.padding == Padding::removed ? 0 : pad_token(language_model.tokenizer)},
            observer);
  return result;
}

}  // namespace

std::vector<int> Classification::chosen(size_t text) const {
  if (problem != Problem::multi_label) return {predictions[text]};
  std::vector<int> held;
  for (int label = 0; label < std::ssize(labels); ++label) {
    if (scores[text][label] > std::log(0.5)) held.push_back(label);
  }
  return held;
}

std::string fill_template(std::string_view prompt_template, std::string_view text) {
  return fill_prompt(prompt_template, text).text;
}

void check(const ClassifyOptions& options) {
  if (fill_prompt(options.prompt_template, {}).literal.empty()) {
    fail("classify: the template has no {{text}}, which marks where each text goes.");
  }
  if (options.labels.size() == 1)
    fail("classify: it needs at least two labels, not {}.", options.labels.size());
  std::set<std::string_view> seen;
  for (const std::string& label : options.labels) {
    if (trim_spaces(label).empty()) fail("classify: a label is empty.");
    if (!seen.insert(trim_spaces(label)).second) fail("classify: the label '{}' is listed twice.", label);
  }
  if (options.batch_size.value_or(1) < 1)
    fail("classify: the batch size must be at least 1, not {}.", *options.batch_size);
}

Classification classify(const LanguageModel& language_model, std::span<const std::string> texts,
                        const ClassifyOptions& options, const Observer& observer) {
  check(options);
  const bool has_head = !language_model.model.config().labels.empty();
  Classification result =
      (has_head ? classify_by_head : classify_by_prompt)(language_model, texts, options, observer);
  if (!result.cut.empty()) {
    observer.warn(fmt::format(
        "{} of {} texts are too long for the model's {} tokens, first text {}. Their ends were cut{}.",
        result.cut.size(), texts.size(), length_for_head(language_model), result.cut[0] + 1,
        has_head ? "" : "; the template is whole"));
  }
  for (const std::vector<double>& row : result.scores) {
    result.predictions.push_back(static_cast<int>(std::ranges::max_element(row) - row.begin()));
  }
  return result;
}

}  // namespace grille
