#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/core/threads.h"
#include "offered/core/fail.h"

namespace grille::cli {
namespace {

struct TokenizeFlags {
  std::string model;
  std::string tokenizer;
  DataFlags data;
  bool no_special_tokens = false;
  bool literal = false;
  bool json = false;
};

int tokenize(const TokenizeFlags& flags, const Observer& observer) {
  if (flags.model.empty() && flags.tokenizer.empty()) fail("tokenize: --model or --tokenizer is required.");
  if (!flags.model.empty() && !flags.tokenizer.empty())
    observer.warn("--tokenizer decides the ids, so --model is not opened.");
  const std::vector<std::string> rows = flags.data.read_texts(observer);
  const Tokenizer tokenizer =
      Tokenizer::load(flags.tokenizer.empty() ? find_tokenizer(flags.model, observer) : flags.tokenizer,
                      observer)
          .reading_special_tokens(false);
  std::vector<std::vector<Token>> ids(rows.size());
  parallel_for(std::ssize(rows), [&](int64_t row) {
    ids[row] = tokenizer.encode(
        rows[row], {.add_special_tokens = !flags.no_special_tokens, .all_literal = flags.literal});
  });
  if (flags.json) {
    print_json({{"ids", ids}});
    return 0;
  }
  std::string lines;
  for (const std::vector<Token>& row : ids) lines += fmt::format("{}\n", fmt::join(row, " "));
  print(lines);
  return 0;
}

}  // namespace

Command tokenize_command() {
  const auto flags = std::make_shared<TokenizeFlags>();
  Command command{
      "tokenize",
      "Print the token ids of each row of a file",
      "grille tokenize --model openai-community/gpt2 --data examples/reviews.txt",
      {{"--model", &flags->model,
        "The model whose tokenizer to use: a hub name, a folder or a checkpoint file"},
       {"--tokenizer", &flags->tokenizer, "A tokenizer that lies elsewhere: a hub name, a folder or a file"}},
      [flags](const Observer& observer) { return tokenize(*flags, observer); }};
  flags->data.add_to(command);
  command.add({{"--no-special-tokens", &flags->no_special_tokens, "Add no BOS or EOS"},
               literal_flag(flags->literal),
               json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
