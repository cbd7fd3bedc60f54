#include "grille/infer/classify.h"

#include "cli/shared.h"
#include "grille/io/file.h"
#include "grille/report/classification.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

struct ClassifyFlags {
  ModelFlags model;
  DataFlags data;
  GoldFlags gold;
  std::string labels;
  std::string prompt_template = "{text}";
  std::string padding = "removed";
  std::optional<int64_t> batch_size;
  std::string pad_side;
  std::string out;
  bool json = false;
};

ClassifyOptions options_of(const ClassifyFlags& flags, const Observer& observer) {
  ClassifyOptions options{
      .labels = flags.labels.empty() ? std::vector<std::string>() : io::read_label_names(flags.labels),
      .prompt_template = flags.prompt_template,
      .mask = flags.model.chosen_mask(),
      .batch_size = flags.batch_size};
  if (flags.padding != "removed")
    options.padding = flags.padding == "masked" ? Padding::masked : Padding::attended;
  if (!flags.pad_side.empty()) options.pad_side = flags.pad_side == "left" ? Side::left : Side::right;
  check(options);
  if (flags.prompt_template.find("\\n") != std::string::npos) {
    observer.warn("the template holds a backslash and an n, not a line break. In bash, write $'...\\n...'.");
  }
  return options;
}

int run(const ClassifyFlags& flags, const Observer& observer) {
  ClassifyOptions options = options_of(flags, observer);
  const std::string kind = flags.out == "-" && flags.json ? ".json" : io::extension_of(flags.out);
  if (io::is_one_of(kind, ".xlsx .xls .ods .parquet .arrow .npy .pkl .html .xml .gz .zst .xz .bz2 .zip"))
    fail("classify: --out cannot write {}. Use .csv, .tsv, .jsonl, .json or .txt.", kind);
  check_out(flags.out, {flags.labels, flags.model.model, flags.model.tokenizer}, flags.data.path);
  const std::vector<io::Example> rows = io::read_examples(flags.data.path, flags.data.options, observer);
  const std::vector<std::string> values = flags.gold.read();
  const LanguageModel model = flags.model.load(observer);
  const io::Labels labels = labels_for(model.model.config(), options.labels, values);
  options.labels = labels.names;
  const std::vector<std::optional<int>> gold = io::gold_labels(rows, labels, flags.data.path, observer);
  const std::vector<std::string> texts = map_to_vector(rows, &io::Example::text);

  const Classification result = classify(model, texts, options, observer);
  const std::optional<Accuracy> accuracy =
      measure_accuracy(result.predictions, gold, static_cast<int>(options.labels.size()), observer);
  const report::Predictions predictions{result, options.labels, texts, gold};
  constexpr size_t screenful = 20;
  std::string printed = flags.json ? report::predictions_as_json(predictions, accuracy) + '\n' : "";
  if (!flags.json && (texts.size() <= screenful || (!accuracy && flags.out.empty())))
    printed = report::predictions_as_table(predictions) + (accuracy ? "\n" : "");
  if (!flags.json && accuracy) printed += report::accuracy_as_text(*accuracy, options.labels);
  if (flags.out == "-" && !flags.json && accuracy)
    std::fputs(report::accuracy_as_text(*accuracy, options.labels).c_str(), stderr);
  deliver(printed, flags.out, [&] { return report::predictions_as_file(predictions, accuracy, kind); });
  return 0;
}

}  // namespace

Command classify_command() {
  const auto flags = std::make_shared<ClassifyFlags>();
  Command command{"classify",
                  "Label each text: by a fine-tuned head, or by the likeliest continuation of a prompt",
                  "grille classify --model openai-community/gpt2 --data examples/reviews.txt \\\n"
                  "      --labels bad,good --template '{text} Overall, the film was'",
                  {},
                  [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  flags->data.add_to(command);
  flags->gold.add_to(command);
  command.add(
      {{"--labels", &flags->labels,
        "The label names: a list such as bad,good, or a JSON file (default: a fine-tuned head's)"},
       {"--template", &flags->prompt_template,
        "The prompt, with {text} where each text goes (default: {text})"},
       {"--padding",
        &flags->padding,
        "Run ragged (default), hide the pads, or attend to them as the classic bug does",
        false,
        {"removed", "masked", "attended"}},
       {"--batch-size", &flags->batch_size,
        "Texts in a batch (default: 10 when padded, else as many as run fastest)"},
       {"--pad-side", &flags->pad_side, "Where the pads go (default: right)", false, {"left", "right"}},
       {"--out", &flags->out,
        "Write the predictions: .jsonl, .json, .csv, .tsv, else 'index ||| text' lines; - prints those"},
       json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
