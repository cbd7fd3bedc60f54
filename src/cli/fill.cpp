#include "grille/infer/fill.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/report/console.h"

namespace grille::cli {
namespace {

struct FillFlags {
  ModelFlags model;
  std::string text;
  std::optional<int64_t> top_k;
  bool json = false;
};

int run(const FillFlags& flags, const Observer& observer) {
  FillOptions options{.mask = flags.model.chosen_mask()};
  options.top_k = flags.top_k.value_or(options.top_k);
  const Filling result = fill(flags.model.load(observer), flags.text, options, observer);
  nlohmann::json blanks;
  std::string text = report::printable(result.text) + '\n';
  for (const std::vector<Filling::Candidate>& candidates : result.blanks) {
    blanks.push_back(nlohmann::json::array());
    text += fmt::format("\nblank {}\n", blanks.size());
    for (const auto& [id, token, probability] : candidates) {
      blanks.back().push_back({{"token", token}, {"id", id}, {"probability", probability}});
      text += fmt::format("{:6.1f}%  {}\n", 100 * probability, report::printable(token));
    }
  }
  if (flags.json)
    print_json({{"blanks", blanks}, {"text", result.text}});
  else
    print(text);
  return 0;
}

}  // namespace

Command fill_command() {
  const auto flags = std::make_shared<FillFlags>();
  Command command{
      "fill",
      "Predict the blanks of a text with a masked or a permutation model",
      "grille fill --model google-bert/bert-base-uncased --text 'The capital of France is [MASK].'",
      {},
      [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  command.add({{"--text", &flags->text, "A text with [MASK] for each token to predict", true},
               {"--top-k", &flags->top_k, "Candidates for each blank (default: 5)"},
               json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
