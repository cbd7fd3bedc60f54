#include "grille/report/classification.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "grille/report/console.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/utf8.h"
#include "offered/io/strings.h"
#include "report/table.h"

namespace grille::report {
namespace {

const std::string* gold_label(const Predictions& predictions, size_t row) {
  return row < predictions.gold.size() && predictions.gold[row] ? &predictions.labels[*predictions.gold[row]]
                                                                : nullptr;
}

/// Its label, its labels, or its numbers.
std::string predicted(const Predictions& predictions, size_t row) {
  const Classification& result = predictions.result;
  if (result.problem == Problem::regression) return fmt::format("{:.6g}", fmt::join(result.scores[row], ","));
  return fmt::to_string(fmt::join(
      map_to_vector(result.chosen(row), [&](int label) { return predictions.labels[label]; }), ","));
}

std::string csv_field(std::string_view text) {
  // A spreadsheet would run a cell that starts like a formula; the apostrophe marks it as text.
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !io::parse_whole_number(text);
  return (is_formula ? "\"'" : "\"") + io::replaced(text, "\"", "\"\"") + '"';
}

/// Over the labels that occur. Past a hundred of them no screen holds a matrix, so its cells are listed.
std::string confusion_as_text(const Accuracy& accuracy, std::span<const std::string> labels) {
  std::vector<bool> occurs(labels.size());
  Table cells = {{"gold", "predicted", "rows"}};
  for (size_t gold = 0; gold < labels.size(); ++gold) {
    for (size_t predicted = 0; predicted < labels.size(); ++predicted) {
      if (accuracy.confusion[gold][predicted] == 0) continue;
      occurs[gold] = occurs[predicted] = true;
      cells.push_back({labels[gold], labels[predicted], std::to_string(accuracy.confusion[gold][predicted])});
    }
  }
  std::vector<size_t> shown;
  std::string text = "gold \\ predicted";
  size_t margin = text.size();
  for (size_t label = 0; label < labels.size(); ++label) {
    if (occurs[label]) margin = std::max(margin, labels[shown.emplace_back(label)].size());
  }
  if (shown.size() > 100) return table_as_text(cells);
  text.resize(margin, ' ');
  const size_t digits = std::to_string(accuracy.labelled).size();
  for (const size_t label : shown) text += fmt::format("  {:>{}}", printable(labels[label]), digits);
  for (const size_t gold : shown) {
    text += fmt::format("\n{:{}}", printable(labels[gold]), margin);
    for (const size_t predicted : shown)
      text += fmt::format("  {:>{}}", accuracy.confusion[gold][predicted],
                          std::max(digits, labels[predicted].size()));
  }
  return text + '\n';
}

}  // namespace

std::string accuracy_as_text(const Accuracy& accuracy, std::span<const std::string> labels) {
  std::string text =
      fmt::format("accuracy  {:.1f}%  ({} of {}; 95% interval {:.1f}% to {:.1f}%)\n", 100 * accuracy.value,
                  accuracy.correct, accuracy.labelled, 100 * accuracy.low, 100 * accuracy.high);
  text += fmt::format("baseline  {:.1f}%  (always the majority class, {})\n\n",
                      100 * accuracy.majority_baseline, printable(labels[accuracy.majority_label]));
  return text + confusion_as_text(accuracy, labels);
}

std::string measures_as_text(const Measures& measures) {
  std::string text;
  for (const auto& [name, value] : measures)
    text += fmt::format("{:20}{:.4f}\n", io::replaced(name, "_", " "), value);
  return text;
}

std::string predictions_as_table(const Predictions& predictions) {
  if (predictions.result.problem != Problem::single_label) {
    Table rows = {{"prediction", "text"}};
    for (size_t row = 0; row < predictions.texts.size(); ++row)
      rows.push_back({predicted(predictions, row), shortened(predictions.texts[row], 80)});
    return table_as_text(rows);
  }
  size_t width = 0;
  for (const std::string& label : predictions.labels) width = std::max(width, label.size());
  std::string table;
  for (size_t row = 0; row < predictions.texts.size(); ++row) {
    const int best = predictions.result.predictions[row];
    const std::vector<double>& scores = predictions.result.scores[row];
    double total = 0;
    for (const double score : scores) total += std::exp(score - scores[best]);
    table += fmt::format("{:{}}  {:3.0f}%  {}\n", printable(predictions.labels[best]), width, 100 / total,
                         printable(shortened(predictions.texts[row], 80)));
  }
  return table;
}

std::string predictions_as_lines(const Predictions& predictions) {
  std::string lines;
  for (size_t row = 0; row < predictions.texts.size(); ++row) {
    std::string text = predictions.texts[row];
    std::ranges::replace_if(text, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
    lines += fmt::format("{} ||| {}\n",
                         predictions.result.problem == Problem::single_label
                             ? std::to_string(predictions.result.predictions[row])
                             : predicted(predictions, row),
                         text);
  }
  return lines;
}

std::string predictions_as_json_lines(const Predictions& predictions) {
  std::string lines;
  for (size_t row = 0; row < predictions.texts.size(); ++row) {
    const int best = predictions.result.predictions[row];
    const std::string* gold = gold_label(predictions, row);
    const nlohmann::json record = {{"prediction", best},
                                   {"predicted_label", predicted(predictions, row)},
                                   {"gold_label", gold != nullptr ? nlohmann::json(*gold) : nlohmann::json()},
                                   {"scores", predictions.result.scores[row]},
                                   {"text", predictions.texts[row]}};
    lines += record.dump() + '\n';
  }
  return lines;
}

std::string predictions_as_csv(const Predictions& predictions, char separator) {
  std::string csv = fmt::format("prediction{0}predicted_label{0}gold_label{0}", separator);
  for (const std::string& label : predictions.labels) csv += csv_field("score " + label) + separator;
  csv += "text\n";
  for (size_t row = 0; row < predictions.texts.size(); ++row) {
    const int best = predictions.result.predictions[row];
    const std::string* gold = gold_label(predictions, row);
    csv += fmt::format(
        "{1}{0}{2}{0}{3}{0}", separator, best,
        predictions.result.problem == Problem::regression ? "" : csv_field(predicted(predictions, row)),
        gold != nullptr ? csv_field(*gold) : "");
    for (const double score : predictions.result.scores[row])
      csv += fmt::format("{:.6f}{}", score, separator);
    csv += csv_field(predictions.texts[row]) + '\n';
  }
  return csv;
}

std::string predictions_as_json(const Predictions& predictions, const std::optional<Accuracy>& accuracy) {
  using nlohmann::json;
  json all{{"problem", std::array{"single_label", "multi_label",
                                  "regression"}[static_cast<size_t>(predictions.result.problem)]},
           {"labels", std::vector(predictions.labels.begin(), predictions.labels.end())},
           {"predictions", predictions.result.predictions},
           {"scores", predictions.result.scores},
           {"cut", predictions.result.cut},
           {"accuracy", accuracy ? json(accuracy->value) : json()},
           {"interval", accuracy ? json{accuracy->low, accuracy->high} : json()},
           {"majority_baseline", accuracy ? json(accuracy->majority_baseline) : json()},
           {"confusion", accuracy ? json(accuracy->confusion) : json()}};
  for (size_t row = 0; row < predictions.texts.size() && predictions.result.problem == Problem::multi_label;
       ++row)
    all["chosen"].push_back(predictions.result.chosen(row));
  if (!predictions.result.bias.empty()) all["bias"] = predictions.result.bias;
  for (const auto& [name, value] : predictions.measures) all[name] = value;
  return all.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string predictions_as_file(const Predictions& predictions, const std::optional<Accuracy>& accuracy,
                                std::string_view extension) {
  if (extension == ".json") return predictions_as_json(predictions, accuracy) + '\n';
  if (extension == ".jsonl" || extension == ".ndjson") return predictions_as_json_lines(predictions);
  if (extension != ".csv" && extension != ".tsv") return predictions_as_lines(predictions);
  const std::string table = predictions_as_csv(predictions, extension == ".csv" ? ',' : '\t');
  // Without a byte-order mark, Excel takes UTF-8 for the local code page.
  return (std::ranges::any_of(table, is_continuation) ? "\uFEFF" : "") + table;
}

}  // namespace grille::report
