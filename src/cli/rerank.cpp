#include "cli/shared.h"
#include "grille/report/ranking.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille::cli {
namespace {

struct RerankFlags {
  ModelFlags model;
  DataFlags data;
  RerankOptions options;
  std::optional<std::string> query;
  std::optional<int64_t> top;
  std::string out;
  bool json = false;
};

int run(const RerankFlags& flags, const Observer& observer) {
  if (flags.query.has_value() != flags.data.options.pair_column.empty())
    fail("rerank: give either --query, or --pair-column for rows that hold their own queries.");
  if (flags.top.value_or(1) < 1) fail("rerank: --top must be at least 1, not {}.", *flags.top);
  const std::string kind = json_kind_of("rerank", flags.out, flags.json);
  check_out(flags.out, {flags.model.model, flags.model.tokenizer}, flags.data.path);
  RerankOptions options = flags.options;
  options.mask = flags.model.chosen_mask();
  const std::vector<io::Example> rows = io::read_examples(flags.data.path, flags.data.options, observer);
  const std::vector<std::string> queries =
      flags.query ? std::vector{*flags.query} : map_to_vector(rows, &io::Example::text);
  const std::vector<std::string> texts =
      map_to_vector(rows, flags.query ? &io::Example::text : &io::Example::pair);
  const Reranking result = rerank(flags.model.load(observer), queries, texts, options, observer);
  const size_t most = flags.top.value_or(flags.out.empty() || flags.json ? INT64_MAX : 10);
  deliver(flags.json ? report::ranking_as_json(result, most) + '\n'
                     : report::ranking_as_table(result, texts, most),
          flags.out, [&] {
            return kind == ".json" ? report::ranking_as_json(result, flags.top.value_or(INT64_MAX)) + '\n'
                                   : report::scores_as_json_lines(result, texts);
          });
  return 0;
}

}  // namespace

Command rerank_command() {
  const auto flags = std::make_shared<RerankFlags>();
  Command command{"rerank",
                  "Score each text against a query, with a cross-encoder",
                  "grille rerank --model cross-encoder/ms-marco-MiniLM-L6-v2 --data examples/reviews.txt "
                  "\\\n      --query 'Was the acting good?'",
                  {},
                  [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  flags->data.add_texts_to(command);
  flags->data.add_pair_to(
      command, "In place of --query: the column of the texts, when the text column holds each one's query");
  command.add({{"--query", &flags->query, "What every text is scored against"},
               {"--top", &flags->top, "Rank only this many (default: all; 10 are shown beside --out)"},
               {"--length", &flags->options.length, "Cut a pair to this many tokens (default: the model's)"},
               literal_flag(flags->options.literal),
               {"--out", &flags->out, "Write all scores, in the texts' order: .jsonl or .json"},
               json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
