#include "grille/infer/generate.h"

#include <unistd.h>

#include <nlohmann/json.hpp>
#include <random>

#include "cli/shared.h"
#include "core/fail.h"
#include "grille/report/console.h"

namespace grille::cli {
namespace {

struct GenerateFlags {
  ModelFlags model;
  std::optional<std::string> prompt;
  std::optional<int64_t> max_tokens;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<int64_t> seed;
  bool no_cache = false;
  bool ignore_eos = false;
  bool json = false;
};

Sampling sampling_of(const GenerateFlags& flags, const Observer& observer) {
  const bool asks_to_sample = flags.top_k || flags.top_p || flags.min_p || flags.seed;
  if (flags.seed.value_or(0) < 0) fail("generate: --seed must be 0 or more, not {}.", *flags.seed);
  const Sampling sampling{.temperature = flags.temperature.value_or(asks_to_sample ? 1 : 0),
                          .top_k = flags.top_k.value_or(0),
                          .top_p = flags.top_p.value_or(1),
                          .min_p = flags.min_p.value_or(0),
                          .seed = flags.seed ? static_cast<uint64_t>(*flags.seed) : std::random_device()()};
  const Sampler checked(sampling);  // before any download
  if (asks_to_sample && sampling.temperature == 0) {
    observer.warn("--temperature 0 is greedy, so --top-k, --top-p, --min-p and --seed have no effect.");
  }
  return sampling;
}

int run(const GenerateFlags& flags, const Observer& observer) {
  GenerateOptions options{.sampling = sampling_of(flags, observer),
                          .mask = flags.model.chosen_mask(),
                          .use_cache = !flags.no_cache,
                          .ignore_eos = flags.ignore_eos};
  options.max_tokens = flags.max_tokens.value_or(options.max_tokens);
  if (!flags.json) {
    options.on_text = [is_terminal = isatty(STDOUT_FILENO) != 0](std::string_view piece) {
      print(is_terminal ? report::printable(piece, true) : std::string(piece));
    };
  }
  const Generation result =
      generate(flags.model.load(observer), flags.prompt.value_or(""), options, observer);
  if (!flags.json) {
    print("\n");
    return 0;
  }
  print_json({{"text", result.text},
              {"tokens", result.tokens},
              {"stop", to_string(result.stop)},
              {"prompt_tokens", result.prompt_tokens},
              {"computed_tokens", result.computed_tokens},
              {"seed",
               options.sampling.temperature > 0 ? nlohmann::json(options.sampling.seed) : nlohmann::json()}});
  return 0;
}

}  // namespace

Command generate_command() {
  const auto flags = std::make_shared<GenerateFlags>();
  Command command{
      "generate",
      "Continue a text",
      "grille generate --model openai-community/gpt2 --prompt 'Once upon a time' --temperature 0.8 --seed 1",
      {},
      [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  command.flags.insert(
      command.flags.end(),
      {{"--prompt", &flags->prompt, "The text to continue (default: none, so the model starts from BOS)"},
       {"--max-tokens", &flags->max_tokens, "The most new tokens (default: 128)"},
       {"--temperature", &flags->temperature,
        "0 is greedy (default: 0, or 1 with any of the next four flags)"},
       {"--top-k", &flags->top_k, "Sample from the k likeliest tokens"},
       {"--top-p", &flags->top_p, "Sample from the fewest likeliest tokens whose probabilities reach p"},
       {"--min-p", &flags->min_p, "Sample from tokens at least this share as likely as the likeliest"},
       {"--seed", &flags->seed, "Makes sampling repeatable (default: random)"},
       {"--no-cache", &flags->no_cache, "Run the whole text again for each token"},
       {"--ignore-eos", &flags->ignore_eos, "Go on past the model's stop tokens"},
       json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
