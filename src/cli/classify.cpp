#include "grille/infer/classify.h"

#include <algorithm>

#include "cli/shared.h"
#include "grille/io/file.h"
#include "grille/report/classification.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/data_input.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

struct ClassifyFlags {
  ModelFlags model;
  DataFlags data;
  GoldFlags gold;
  std::string labels;
  std::optional<std::string> text;
  std::string prompt_template;
  std::string template_file;
  std::string examples;
  std::optional<int64_t> shots;
  std::optional<int64_t> seed;
  bool calibrate = false;
  bool chat = false;
  std::optional<std::string> system;
  std::string padding = "removed";
  std::optional<int64_t> batch_size;
  std::string pad_side;
  std::string out;
  bool json = false;
};

// An editor ends the file's last line, which is no part of the template.
std::string template_of(const ClassifyFlags& flags, const Observer& observer) {
  if (flags.template_file.empty()) return flags.prompt_template.empty() ? "{text}" : flags.prompt_template;
  if (!flags.prompt_template.empty()) fail("classify: give --template or --template-file, not both.");
  std::string text = io::read_text(flags.template_file, observer);
  if (text.ends_with('\n')) text.pop_back();
  if (text.ends_with('\n'))
    observer.warn(
        io::about(flags.template_file, "it ends in a blank line, so each label starts a new line."));
  return text;
}

std::vector<io::Example> rows_of(const ClassifyFlags& flags, const io::DataOptions& reading,
                                 const Observer& observer) {
  if (flags.text) return {{.text = *flags.text}};
  return io::read_examples(flags.data.path, reading, observer);
}

ClassifyOptions options_of(const ClassifyFlags& flags, const Observer& observer) {
  if (flags.text.has_value() == !flags.data.path.empty()) fail("classify: give either --data or --text.");
  const io::DataOptions& reading = flags.data.options;
  if (flags.text && (!reading.pair_column.empty() ||
                     (flags.examples.empty() && !(reading.format + reading.text_column +
                                                  reading.label_column + reading.encoding + flags.gold.values)
                                                     .empty())))
    fail("classify: --format, --encoding, --label-values and the columns do not apply to --text.");
  if (flags.examples.empty() && (flags.shots || flags.seed))
    fail("classify: --shots and --seed need --examples.");
  ClassifyOptions options{
      .labels = flags.labels.empty() ? std::vector<std::string>() : io::read_label_names(flags.labels),
      .prompt_template = template_of(flags, observer),
      .mask = flags.model.chosen_mask(),
      .batch_size = flags.batch_size,
      .calibrate = flags.calibrate,
      .chat = flags.chat,
      .system = flags.system};
  if (flags.padding != "removed")
    options.padding = flags.padding == "masked" ? Padding::masked : Padding::attended;
  if (!flags.pad_side.empty()) options.pad_side = flags.pad_side == "left" ? Side::left : Side::right;
  if (flags.prompt_template.find("\\n") != std::string::npos) {
    observer.warn("the template holds a backslash and an n, not a line break. In bash, write $'...\\n...'.");
  }
  return options;
}

/// Reads the gold numbers or sets of labels, to hold a result against them.
std::function<Measures(const Classification&)> measurer(std::span<const io::Example> rows,
                                                        const io::Labels& labels, Problem problem,
                                                        const std::string& path, const Observer& observer) {
  if (problem == Problem::multi_label) {
    const io::SplitLabels split = io::split_labels(rows);
    std::vector<std::vector<int>> gold(rows.size());
    for (size_t index = 0;
         const std::optional<int> label : io::gold_labels(split.labels, labels, path, observer)) {
      if (label) gold[split.rows[index]].push_back(*label);
      ++index;
    }
    return [gold](const Classification& result) {
      std::vector<std::vector<int>> chosen;
      while (chosen.size() < gold.size()) chosen.push_back(result.chosen(chosen.size()));
      return measure_label_sets(chosen, gold);
    };
  }
  if (problem == Problem::regression && labels.names.size() == 1) {
    return [gold = io::gold_numbers(rows, path)](const Classification& result) {
      return measure_regression(
          map_to_vector(result.scores, [](const std::vector<double>& row) { return row[0]; }), gold);
    };
  }
  if (problem == Problem::regression &&
      std::ranges::any_of(rows, [](const io::Example& row) { return row.label.has_value(); }))
    observer.warn(
        "the head gives several numbers for a text, so the file's one label is not compared with them.");
  return [](const Classification&) { return Measures(); };
}

int run(const ClassifyFlags& flags, const Observer& observer) {
  ClassifyOptions options = options_of(flags, observer);
  const std::string kind = flags.out == "-" && flags.json ? ".json" : io::extension_of(flags.out);
  if (io::is_one_of(kind, ".xlsx .xls .ods .parquet .arrow .npy .pkl .html .xml .gz .zst .xz .bz2 .zip"))
    fail("classify: --out cannot write {}. Use .csv, .tsv, .jsonl, .json or .txt.", kind);
  check_out(flags.out,
            {flags.labels, flags.gold.values, flags.examples, flags.template_file, flags.model.model,
             flags.model.tokenizer},
            flags.data.path);
  io::DataOptions reading = flags.data.options;
  reading.has_label_lists = true;
  reading.more_columns = columns_in(options.prompt_template);
  // Their faults are said before the model is fetched.
  options.columns = map_to_vector(rows_of(flags, reading, {}), &io::Example::columns);
  check(options);
  const std::vector<std::string> values = flags.gold.read();
  const LanguageModel model = flags.model.load(observer);
  const Problem problem = model.model.config().problem;
  reading.has_label_lists = problem == Problem::multi_label;
  const std::vector<io::Example> rows = rows_of(flags, reading, observer);
  const io::Labels labels = labels_for(model.model.config(), options.labels, values);
  const std::vector<std::optional<int>> gold = problem == Problem::single_label
                                                   ? io::gold_labels(rows, labels, flags.data.path, observer)
                                                   : std::vector<std::optional<int>>(rows.size());
  if (!flags.examples.empty())
    options.shots =
        read_shots({flags.examples, reading, flags.shots, static_cast<uint64_t>(flags.seed.value_or(0))},
                   labels, observer);
  const auto measure = measurer(rows, labels, problem, flags.data.path, observer);
  if (!reading.pair_column.empty()) options.pairs = map_to_vector(rows, &io::Example::pair);
  const std::vector<std::string> texts = map_to_vector(rows, &io::Example::text);

  const Classification result = classify(model, texts, options, observer);
  const std::optional<Accuracy> accuracy =
      measure_accuracy(result.predictions, gold, static_cast<int>(result.labels.size()), observer);
  const report::Predictions predictions{result, result.labels, texts, gold, measure(result)};
  const std::string measures = accuracy ? report::accuracy_as_text(*accuracy, result.labels)
                                        : report::measures_as_text(predictions.measures);
  constexpr size_t screenful = 20;
  std::string printed = flags.json ? report::predictions_as_json(predictions, accuracy) + '\n' : "";
  if (!flags.json && (texts.size() <= screenful || (measures.empty() && flags.out.empty())))
    printed = report::predictions_as_table(predictions) + (measures.empty() ? "" : "\n");
  if (!flags.json) printed += measures;
  if (flags.out == "-" && !flags.json) std::fputs(measures.c_str(), stderr);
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
  flags->data.add_to(command, false);
  flags->data.add_pair_to(command,
                          "The column or JSON key that holds a second text, for a model with a head");
  flags->gold.add_to(command);
  command.add(
      {{"--labels", &flags->labels,
        "The label names: a list such as bad,good, or a JSON file (default: a fine-tuned head's)"},
       {"--text", &flags->text, "One text, in place of --data"},
       {"--template", &flags->prompt_template,
        "The prompt, with {text} where each text goes, or any {column} (default: {text})"},
       {"--template-file", &flags->template_file, "A file that holds the template"},
       {"--examples", DataName{&flags->examples},
        "Labelled rows to show before each text; read as --data is"},
       {"--shots", &flags->shots, "How many of those, balanced over the labels (default: all)"},
       {"--seed", &flags->seed, "Of their choice and order (default: 0)"},
       {"--calibrate", &flags->calibrate, "Take out the prompt's own bias toward a label"},
       chat_flag(flags->chat),
       system_flag(flags->system),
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
