#include "cli/shared.h"
#include "grille/io/file.h"
#include "grille/report/evaluation.h"
#include "offered/core/fail.h"

namespace grille::cli {
namespace {

struct EvalFlags {
  ModelFlags model;
  EvaluationOptions options;
  std::string out;
  bool json = false;
};

int run(const EvalFlags& flags, const Observer& observer) {
  EvaluationOptions options = flags.options;
  options.mask = flags.model.chosen_mask();
  const std::string kind = flags.out == "-" ? ".json" : io::extension_of(flags.out);
  if (!flags.out.empty() && kind != ".json" && (kind != ".jsonl" || options.reads_text()))
    fail("eval: --out must end in .json, or for a task with items in .jsonl.");
  check_out(flags.out, {options.labels, flags.model.model, flags.model.tokenizer}, options.data);
  const Evaluation evaluation(options, observer);
  const Evaluation::Result result = evaluation.run(flags.model.load(observer), observer);
  const std::string json = report::evaluation_as_json(evaluation, result) + '\n';
  deliver(flags.json ? json : report::evaluation_as_text(evaluation, result), flags.out, [&] {
    return kind == ".json" ? json
                           : report::items_as_json_lines(evaluation.items(), std::get<TaskResult>(result));
  });
  return 0;
}

}  // namespace

Command eval_command() {
  const auto flags = std::make_shared<EvalFlags>();
  Command command{"eval",
                  "Measure perplexity, or accuracy on a zero-shot task",
                  "grille eval --model openai-community/gpt2 --task perplexity --data README.md --length 512 "
                  "--stride 256",
                  {},
                  [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  EvaluationOptions& options = flags->options;
  command.add(
      {{"--task", &options.task, "perplexity, cloze, lambada, piqa, arc, openbookqa, winogrande or choice",
        true},
       {"--data", DataName{&options.data}, "The task's files, their folder, or -", true},
       {"--encoding", &options.encoding, "The file's encoding (default: detected)"},
       {"--limit", &options.limit, "Only the first N items, windows, or for cloze tokens"},
       {"--length", &options.length,
        "The tokens that a window reads (default: the model's, at most 2048, or 128 for cloze)"},
       {"--stride", &options.stride,
        "For perplexity: from one window's start to the next (default: no overlap)"},
       {"--bos",
        &options.bos,
        "For perplexity: where the start token goes (default: document)",
        false,
        {"document", "window", "none"}},
       {"--by-position", &options.by_position, "For perplexity: also the loss at each position of a window"},
       {"--format",
        &options.format,
        "For perplexity, cloze and lambada: the file's format (default: by the file)",
        false,
        {"text", "lines", "jsonl", "csv", "tsv", "pipes"}},
       {"--text-column", &options.text_column,
        "For perplexity, cloze and lambada: the column or JSON key that holds the text"},
       {"--separator", &options.separator,
        "For perplexity and cloze: the line that parts documents in running text"},
       {"--labels", &options.labels,
        "A file with each item's answer (default: NAME-labels.lst beside the data)"},
       {"--batch-size", &options.batch_size,
        "For tasks with items: those in a batch; it changes no score (default: as many as run fastest)"},
       {"--unshared", &options.unshared, "Run each choice alone, instead of sharing the context's pass"},
       chat_flag(options.chat),
       system_flag(options.system),
       {"--out", &flags->out, "Also write the result as .json, or each item's as .jsonl"},
       json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
