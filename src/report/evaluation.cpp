#include "grille/report/evaluation.h"

#include <fmt/format.h>

#include <cmath>

#include "report/or_null.h"
#include "report/table.h"

namespace grille::report {
namespace {

Estimate token_perplexity(const Perplexity& result) {
  Estimate estimate{std::exp(result.loss())};
  if (result.loss_standard_error) estimate.standard_error = estimate.value * *result.loss_standard_error;
  return estimate;
}

std::string estimate_as_text(const Estimate& estimate, double factor) {
  return fmt::format("{:.2f}", factor * estimate.value) +
         (estimate.standard_error ? fmt::format(" ± {:.2f}", factor * *estimate.standard_error) : "");
}

void put_estimate(nlohmann::json& object, const std::string& name, const std::optional<Estimate>& estimate) {
  object[name] = estimate ? nlohmann::json(estimate->value) : nlohmann::json();
  object[name + "_stderr"] = estimate ? or_null(estimate->standard_error) : nlohmann::json();
}

/// In ranges that double.
std::string positions_as_text(const Perplexity& result) {
  Table table = {{"positions", "tokens", "loss", "perplexity"}};
  for (int64_t begin = 0, end = 1; begin < result.length;
       begin = end, end = std::min(2 * end, result.length)) {
    double loss = 0;
    int64_t tokens = 0;
    for (int64_t position = begin; position < end; ++position) {
      loss += result.loss_by_position[position] * static_cast<double>(result.tokens_by_position[position]);
      tokens += result.tokens_by_position[position];
    }
    if (tokens == 0) continue;
    loss /= static_cast<double>(tokens);
    table.push_back({end - begin > 1 ? fmt::format("{} to {}", begin, end - 1) : std::to_string(begin),
                     std::to_string(tokens), fmt::format("{:.4f}", loss),
                     fmt::format("{:.2f}", std::exp(loss))});
  }
  return table_as_text(table);
}

nlohmann::json item_as_json(const TaskItem& item, const ItemResult& result) {
  if (result.scores.size() == 1)
    return {{"line", item.line}, {"scores", result.scores}, {"correct", or_null(result.correct)}};
  return {{"line", item.line},
          {"scores", result.scores},
          {"gold", or_null(item.gold)},
          {"prediction", result.prediction},
          {"prediction_norm", result.prediction_norm},
          {"correct", or_null(result.correct)},
          {"correct_norm", or_null(result.correct_norm)}};
}

std::string perplexity_as_text(const Perplexity& result, bool by_position) {
  constexpr std::array rules = {"BOS before each document", "BOS first in each window", "no BOS"};
  const std::string method =
      result.of_answers
          ? fmt::format("the answers alone, within {} tokens", result.length)
          : fmt::format(
                "windows of {}, stride {}, {}{}", result.length, result.stride,
                rules[static_cast<size_t>(result.bos)],
                result.unscored > 0 ? fmt::format(", the first {} positions unscored", result.unscored) : "");
  return fmt::format(
             "perplexity       {}\nword perplexity  {:.2f}\nbits per byte    {:.4f}\n"
             "scored           {} tokens, {} words and {} bytes, in {} {}{}\nmethod           {}\n",
             estimate_as_text(token_perplexity(result), 1), std::exp(result.word_loss()),
             result.bits_per_byte(), result.tokens, result.words, result.bytes, result.windows,
             result.of_answers ? "example" : "window", result.windows == 1 ? "" : "s", method) +
         (by_position ? "\n" + positions_as_text(result) : "");
}

std::string perplexity_as_json(const Perplexity& result, bool by_position) {
  nlohmann::json object = {{"task", "perplexity"},
                           {"loss", result.loss()},
                           {"word_perplexity", std::exp(result.word_loss())},
                           {"bits_per_byte", result.bits_per_byte()},
                           {"tokens", result.tokens},
                           {"words", result.words},
                           {"bytes", result.bytes},
                           {"windows", result.windows},
                           {"method",
                            {{"length", result.length},
                             {"stride", result.stride},
                             {"bos", to_string(result.bos)},
                             {"unscored", result.unscored}}}};
  if (result.of_answers) object["method"] = {{"length", result.length}, {"answers", true}};
  put_estimate(object, "perplexity", token_perplexity(result));
  if (by_position) object["tokens_by_position"] = result.tokens_by_position;
  for (int64_t position = 0; by_position && position < result.length; ++position)
    object["loss_by_position"].push_back(
        result.tokens_by_position[position] > 0 ? result.loss_by_position[position] : NAN);
  return object.dump();
}

Estimate share_within(const Cloze& result, int64_t guesses) {
  return *mean_of(result.hits(guesses));
}

std::string cloze_as_text(const Cloze& result) {
  return fmt::format(
      "pseudo-perplexity  {}\ntop 1              {} %\ntop 5              {} %\nscored             {} "
      "tokens, in sequences of at most {}\n",
      estimate_as_text(*perplexity_of(result.losses), 1), estimate_as_text(share_within(result, 1), 100),
      estimate_as_text(share_within(result, 5), 100), result.losses.size(), result.length);
}

std::string cloze_as_json(const Cloze& result) {
  nlohmann::json object = {
      {"task", "cloze"}, {"tokens", result.losses.size()}, {"method", {{"length", result.length}}}};
  for (const char* name : {"pseudo_perplexity", "perplexity"})
    put_estimate(object, name, perplexity_of(result.losses));
  for (const char* name : {"top1", "acc"}) put_estimate(object, name, share_within(result, 1));
  put_estimate(object, "top5", share_within(result, 5));
  return object.dump();
}

std::string task_as_text(const TaskResult& result) {
  std::string text = fmt::format("items       {}\n", result.items.size());
  if (result.acc) text += fmt::format("acc         {} %\n", estimate_as_text(*result.acc, 100));
  if (result.acc_norm) text += fmt::format("acc_norm    {} %\n", estimate_as_text(*result.acc_norm, 100));
  if (result.perplexity) text += fmt::format("perplexity  {}\n", estimate_as_text(*result.perplexity, 1));
  return text;
}

std::string task_as_json(std::string_view task, std::span<const TaskItem> items, const TaskResult& result) {
  nlohmann::json object = {{"task", task}, {"count", items.size()}};
  put_estimate(object, "acc", result.acc);
  put_estimate(object, "acc_norm", result.acc_norm);
  put_estimate(object, "perplexity", result.perplexity);
  for (size_t index = 0; index < items.size(); ++index)
    object["items"].push_back(item_as_json(items[index], result.items[index]));
  return object.dump();
}

}  // namespace

std::string evaluation_as_text(const Evaluation& evaluation, const Evaluation::Result& result) {
  if (const auto* task = std::get_if<TaskResult>(&result)) return task_as_text(*task);
  if (const auto* cloze = std::get_if<Cloze>(&result)) return cloze_as_text(*cloze);
  return perplexity_as_text(std::get<Perplexity>(result), evaluation.options().by_position);
}

std::string evaluation_as_json(const Evaluation& evaluation, const Evaluation::Result& result) {
  if (const auto* task = std::get_if<TaskResult>(&result))
    return task_as_json(evaluation.options().task, evaluation.items(), *task);
  if (const auto* cloze = std::get_if<Cloze>(&result)) return cloze_as_json(*cloze);
  return perplexity_as_json(std::get<Perplexity>(result), evaluation.options().by_position);
}

std::string items_as_json_lines(std::span<const TaskItem> items, const TaskResult& result) {
  std::string lines;
  for (size_t index = 0; index < items.size(); ++index)
    lines += item_as_json(items[index], result.items[index]).dump() + '\n';
  return lines;
}

}  // namespace grille::report
