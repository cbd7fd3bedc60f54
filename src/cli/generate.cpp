#include "grille/infer/generate.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <random>

#include "cli/conversation.h"
#include "cli/shared.h"
#include "grille/infer/chat.h"
#include "grille/report/console.h"
#include "offered/core/fail.h"
#include "offered/io/answer_rows.h"
#include "offered/io/data_input.h"

namespace grille::cli {
namespace {

struct GenerateFlags {
  ModelFlags model;
  std::vector<std::string> prompts;
  DataFlags data;
  std::vector<std::string> stop;
  std::string positions;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> max_tokens;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<int64_t> seed;
  std::optional<int64_t> samples;
  bool no_cache = false;
  bool ignore_eos = false;
  bool literal = false;
  bool chat = false;
  std::optional<std::string> system;
  bool json = false;
};

Sampling chosen_sampling(const GenerateFlags& flags, const Observer& observer) {
  const bool asks_to_sample = flags.top_k || flags.top_p || flags.min_p || flags.seed;
  if (flags.seed.value_or(0) < 0) fail("generate: --seed must be 0 or more, not {}.", *flags.seed);
  const Sampling sampling{
      .temperature = flags.temperature.value_or(asks_to_sample || flags.samples > 1 ? 1 : 0),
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

nlohmann::json generation_as_json(const Generation& result, const Sampling& sampling) {
  return {{"text", result.text},
          {"tokens", result.tokens},
          {"stop", to_string(result.stop)},
          {"prompt_tokens", result.prompt_tokens},
          {"computed_tokens", result.computed_tokens},
          {"shared_tokens", result.shared_tokens},
          {"prompt_seconds", result.prompt_seconds},
          {"decode_seconds", result.decode_seconds},
          {"seed", sampling.temperature > 0 ? nlohmann::json(sampling.seed) : nlohmann::json()}};
}

/// Whether standard input brings text. A pipe that a caller just left open never will, so the wait is
/// bounded.
bool has_piped_text(int milliseconds, const Observer& observer) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  if (isatty(STDIN_FILENO) != 0) return false;
  if (poll(&input, 1, milliseconds) == 0 && milliseconds > 0)
    observer.warn(
        R"x(nothing came on standard input in time, so there is no prompt. For a slow command, use --prompt "$(command)".)x");
  int count = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &count) == 0 && count > 0;
}

std::string piped_prompt(const Observer& observer) {
  std::string text = has_piped_text(5000, observer) ? io::read_text("-", observer) : "";
  if (text.ends_with('\n')) text.pop_back();  // echo's
  return text;
}

std::vector<std::string> prompts_of(const GenerateFlags& flags, const Observer& observer) {
  const io::DataOptions& reading = flags.data.options;
  if (flags.data.path.empty() &&
      !(reading.format + reading.text_column + reading.label_column + reading.encoding).empty())
    fail("generate: --format, --encoding and the columns apply only with --data.");
  if (flags.data.path.empty() && flags.prompts.empty()) return {piped_prompt(observer)};
  if (flags.data.path.empty()) {
    if (has_piped_text(0, observer)) observer.warn("--prompt is given, so what is piped in is not read.");
    return flags.prompts;
  }
  if (!flags.prompts.empty()) fail("generate: give --prompt or --data, not both.");
  return flags.data.read_texts(observer);
}

std::vector<Chat> chats_of(const GenerateFlags& flags, const Observer& observer) {
  std::vector<Chat> chats;
  if (flags.data.path.empty() || !flags.prompts.empty() ||
      !io::holds_answers(flags.data.path, flags.data.options)) {
    for (const std::string& prompt : prompts_of(flags, observer)) {
      if (prompt.empty() && flags.data.path.empty())
        fail("generate: --chat needs a message. Give --prompt, or run it on a terminal.");
      chats.push_back(Chat::asking(prompt, flags.system));
    }
    return chats;
  }
  io::for_each_answer_row(flags.data.path, flags.data.options, observer, [&](const io::AnswerRow& row) {
    chats.push_back(Chat::from_json(io::without_last_answer(row, flags.system), row.origin));
  });
  return chats;
}

int run(const GenerateFlags& flags, const Observer& observer) {
  GenerateOptions options{
      .sampling = chosen_sampling(flags, observer),
      .mask = flags.model.chosen_mask(),
      .use_cache = !flags.no_cache,
      .ignore_eos = flags.ignore_eos,
      .stop = flags.stop,
      .positions = flags.positions == "cache" ? CountPositions::in_cache : CountPositions::in_text};
  options.samples = flags.samples.value_or(1);
  options.literal = flags.literal;
  options.seeds_apart = !flags.seed;
  options.max_tokens = flags.max_tokens.value_or(options.max_tokens);
  options.batch_size = flags.batch_size.value_or(options.batch_size);
  if (flags.system && !flags.chat) fail("generate: --system needs --chat.");
  const bool is_one = flags.prompts.size() <= 1 && flags.data.path.empty() && !flags.samples;
  const auto show = [is_terminal = isatty(STDOUT_FILENO) != 0](std::string_view piece) {
    if (!print(is_terminal ? report::printable(piece, true) : std::string(piece))) throw ReaderHasGone();
  };
  if (is_one && !flags.json) {
    options.on_text = show;
    options.keeps_output = false;
  }
  if (flags.chat && is_one && flags.prompts.empty() && !flags.json && isatty(STDIN_FILENO) != 0) {
    options.max_tokens = flags.max_tokens.value_or(1024);
    converse(flags.model.load(observer), options, flags.system, observer);
    return 0;
  }
  const std::vector<Chat> chats = flags.chat ? chats_of(flags, observer) : std::vector<Chat>();
  const std::vector<std::string> prompts =
      flags.chat ? std::vector<std::string>() : prompts_of(flags, observer);
  const LanguageModel model = flags.model.load(observer);
  const std::vector<Generation> results =
      flags.chat ? chat(model, chats, options, observer) : generate(model, prompts, options, observer);
  nlohmann::json all;
  for (const Generation& result : results) {
    all.push_back(generation_as_json(result, sampling_of(options, std::ssize(all))));
    if (flags.samples) all.back()["prompt"] = (std::ssize(all) - 1) / options.samples;
    if (!flags.json) show(is_one ? "\n" : fmt::format("[{}] {}\n", all.size(), result.text));
  }
  if (flags.json) print_json(is_one ? all[0] : nlohmann::json{{"results", all}});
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
      [flags](const Observer& observer) { return run(*flags, observer); },
      "With --chat, no prompt and a terminal, it holds a conversation.\n\n"};
  flags->model.add_to(command);
  flags->data.add_to(command, false);
  command.add(
      {{"--prompt", &flags->prompts,
        "The text to continue; may be repeated (default: what is piped in, else the model starts from BOS)"},
       chat_flag(flags->chat),
       system_flag(flags->system),
       {"--batch-size", &flags->batch_size, "Texts that run together; it changes no result (default: 32)"},
       {"--max-tokens", &flags->max_tokens, "The most new tokens (default: 128, or 1024 in a conversation)"},
       {"--temperature", &flags->temperature,
        "0 is greedy (default: 0, or 1 with any of the next five flags)"},
       {"--top-k", &flags->top_k, "Sample from the k likeliest tokens"},
       {"--top-p", &flags->top_p, "Sample from the fewest likeliest tokens whose probabilities reach p"},
       {"--min-p", &flags->min_p, "Sample from tokens at least this share as likely as the likeliest"},
       {"--seed", &flags->seed, "Makes sampling repeatable (default: random)"},
       {"--samples", &flags->samples, "Different samples of each prompt, from one pass over it (default: 1)"},
       {"--stop", &flags->stop, "End before this text; may be repeated"},
       {"--positions",
        &flags->positions,
        "Count them in the text (default), or in the cache as StreamingLLM does",
        false,
        {"text", "cache"}},
       {"--no-cache", &flags->no_cache, "Run the whole text again for each token"},
       {"--ignore-eos", &flags->ignore_eos, "Go on past the model's stop tokens"},
       literal_flag(flags->literal),
       json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
