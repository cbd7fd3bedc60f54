#include "grille/infer/classify.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "infer/label_prompts.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/infer/label_head.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille {
namespace {

/// Such as {query}, or {{text}}, whose outer braces would be left.
void warn_of_placeholders(std::string_view prompt_template, const TemplateColumns& columns,
                          const Observer& observer) {
  std::set<std::string> seen{"{text}"};
  for (const auto& [name, cell] : columns) seen.insert('{' + name + '}');
  for (size_t open = prompt_template.find('{'); open != std::string_view::npos;) {
    const size_t close = prompt_template.find('}', open);
    if (close == std::string_view::npos) return;
    const size_t end = std::min(prompt_template.find_first_not_of('}', close), prompt_template.size());
    const std::string_view name = prompt_template.substr(open, end - open);
    const size_t inner = name.find('{', name.find_first_not_of('{'));
    const bool is_json =
        inner != std::string_view::npos || name.find_first_of("\"\n") != std::string_view::npos;
    if (!is_json && seen.emplace(name.starts_with("{text}") ? "{text}" : name).second)
      observer.warn(name == "{label}"
                        ? "{label} in the template stays as it is: each label is put after the prompt."
                        : fmt::format("{} in the template stays as it is: only {{text}} and the data's other "
                                      "columns are filled.",
                                      name));
    open = inner != std::string_view::npos ? open + inner : prompt_template.find('{', end);
  }
}

/// The log of each label's mean share, over scores of texts that say nothing.
std::vector<double> bias_of(std::span<const std::vector<double>> scores) {
  std::vector<double> bias(scores[0].size());
  for (const std::vector<double>& row : scores) {
    const double largest = std::ranges::max(row);
    const auto shares = map_to_vector(row, [&](double score) { return std::exp(score - largest); });
    const double total =
        std::accumulate(shares.begin(), shares.end(), 0.0) * static_cast<double>(scores.size());
    for (size_t label = 0; label < bias.size(); ++label) bias[label] += shares[label] / total;
  }
  return map_to_vector(bias, [](double share) { return std::log(std::max(share, 1e-300)); });
}

void warn_if_one_sided(const Classification& result, const ClassifyOptions& options,
                       const Observer& observer) {
  const int64_t texts = std::ssize(result.predictions);
  for (int label = 0; label < std::ssize(result.labels) && texts >= 20; ++label) {
    const int64_t count = std::ranges::count(result.predictions, label);
    if (10 * count < 9 * texts) continue;
    observer.warn(
        compose("{} of {} texts got the label {}. Unless the data is so, the prompt leans that way: {}.",
                count, texts, io::quote(result.labels[label]),
                options.calibrate ? Message{{"try another template"}}
                                  : compose("{} corrects for that", option("calibrate"))));
  }
}

void check_rows(std::span<const std::string> texts, const ClassifyOptions& options,
                const Observer& observer) {
  const std::vector<TemplateColumns>& columns = options.columns;
  if (!columns.empty() && columns.size() != texts.size())
    fail("classify: there are columns for {} texts, of {}.", columns.size(), texts.size());
  for (const std::string& name : columns_in(options.prompt_template)) {
    const auto has_it = [&](const TemplateColumns& own) { return own.contains(name); };
    const auto lacking = std::ranges::find_if_not(columns, has_it);
    const bool is_filled =
        std::ranges::any_of(columns, has_it) || std::ranges::any_of(options.shots, has_it, &Shot::columns);
    if (is_filled && (lacking != columns.end() || (columns.empty() && !texts.empty())))
      fail("classify: text {} has no column {}, which the template names.", lacking - columns.begin() + 1,
           io::quote(name));
    if (is_filled && !std::ranges::all_of(options.shots, has_it, &Shot::columns))
      fail("classify: an example has no column {}, which the template names.", io::quote(name));
  }
  int64_t given_away = 0;
  for (size_t row = 0; row < texts.size(); ++row) {
    const auto is_same = [&](const Shot& shot) {
      return shot.text == texts[row] && (columns.empty() || shot.columns == columns[row]);
    };
    if (std::ranges::any_of(options.shots, is_same)) ++given_away;
  }
  if (given_away > 0)
    observer.warn(fmt::format("{} of the texts are among the shots, which show their labels.", given_away));
}

Classification classify_by_prompt(const LanguageModel& language_model, std::span<const std::string> texts,
                                  const ClassifyOptions& options, const Observer& observer) {
  check_predicts_tokens(language_model.model.config(), "classify");
  if (!options.pairs.empty())
    fail("classify: only a model with a head of labels reads pairs. Join the two texts in one column.");
  if (options.labels.empty())
    fail("classify: this model has no head of labels, so name the labels to score.");
  check_rows(texts, options, observer);
  const TemplateColumns none;
  const auto columns_of = [&](size_t row) -> const TemplateColumns& {
    return options.columns.empty() ? none : options.columns[row];
  };
  warn_of_placeholders(options.prompt_template, columns_of(0), observer);
  std::vector<LabelPrompts::Row> rows;
  while (rows.size() < texts.size()) rows.push_back({texts[rows.size()], columns_of(rows.size())});
  constexpr std::array empty_texts = {"N/A", "[MASK]", ""};
  std::array<TemplateColumns, empty_texts.size()> empty_columns;
  for (size_t index = 0; options.calibrate && index < empty_texts.size(); ++index) {
    for (const auto& [name, cell] : columns_of(0)) empty_columns[index][name] = empty_texts[index];
    rows.push_back({empty_texts[index], empty_columns[index]});
  }
  Classification result{.labels = options.labels};
  const std::vector<Question> questions = LabelPrompts(language_model, options).questions(rows, result.cut);
  result.scores =
      score(language_model.model, questions,
            {.mask = options.mask,
             .padding = options.padding,
             .batch_size = options.batch_size,
             .pad_side = options.pad_side,
             .pad = options.padding == Padding::removed ? 0 : pad_token(language_model.tokenizer)},
            observer);
  if (!options.calibrate) return result;
  result.bias = bias_of(std::span(result.scores).subspan(texts.size()));
  result.scores.resize(texts.size());
  std::erase_if(result.cut, [&](int64_t row) { return row >= std::ssize(texts); });
  for (std::vector<double>& row : result.scores)
    std::ranges::transform(row, result.bias, row.begin(), std::minus());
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

std::vector<std::string> columns_in(std::string_view prompt_template) {
  std::vector<std::string> names;
  for (const std::string_view part :
       io::split(prompt_template.substr(std::min(prompt_template.find('{'), prompt_template.size())), '{')) {
    if (const size_t close = part.find('}'); close != std::string_view::npos && close > 0)
      names.emplace_back(part.substr(0, close));
  }
  return names;
}

void check(const ClassifyOptions& options) {
  if (fill_prompt(options.prompt_template, {},
                  options.columns.empty() ? TemplateColumns() : options.columns[0])
          .literal.empty()) {
    fail("classify: the template has no {{text}}, which marks where each text goes.");
  }
  if (options.system && !options.chat) fail("classify: {} needs {}.", option("system"), option("chat"));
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
  if (has_head && (options.chat || options.calibrate || !options.shots.empty()))
    fail("classify: this model has a head of labels, so it takes no examples, calibration or chat template.");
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
  if (!has_head) warn_if_one_sided(result, options, observer);
  return result;
}

}  // namespace grille
