#include "grille/infer/tag.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "cli/shared.h"
#include "grille/infer/classify.h"
#include "grille/io/corpus_file.h"
#include "grille/report/tagging.h"
#include "offered/core/fail.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

struct TagFlags {
  ModelFlags model;
  DataFlags data;
  GoldFlags gold;
  std::string label_names;
  std::string out;
  bool json = false;
};

// A data set and a model that was trained on it elsewhere often number the same labels differently.
std::vector<std::optional<int>> gold_tags(const TagFlags& flags, std::span<const io::TaggedWords> rows,
                                          std::span<const Tagging> taggings, const ModelConfig& config,
                                          const Observer& observer) {
  const std::vector<std::string> names = flags.label_names.empty()
                                             ? std::vector<std::string>()
                                             : io::read_label_names(flags.label_names, "--label-names");
  const bool has_names = std::ranges::none_of(config.labels, [](const std::string& label) {
    return io::parse_whole_number(label) || label.starts_with("LABEL_");
  });
  const bool reads_names = has_names && flags.gold.values.empty() && config.label_values.empty();
  std::vector<io::Example> gold;  // for each word
  bool has_numbers = false;
  bool has_named = false;
  for (size_t index = 0; index < rows.size(); ++index) {
    const io::TaggedWords& row = rows[index];
    for (size_t word = 0; word < taggings[index].words.size(); ++word) {
      std::optional<std::string>& label =
          gold
              .emplace_back(io::Example{
                  .label = row.text ? std::nullopt : row.labels[word], .line = row.line, .shard = row.shard})
              .label;
      const int64_t number = label ? io::parse_whole_number(*label).value_or(-1) : -1;
      if (number < 0) continue;
      if (!names.empty() && number >= std::ssize(names))
        fail("{}: line {}: --label-names has no name for the label {}.", flags.data.path, row.line, number);
      has_named = !names.empty();
      if (has_named)
        label = names[number];
      else if (reads_names && word < row.label_names.size())
        label = row.label_names[word];
      else
        has_numbers = true;
    }
  }
  if (!names.empty() && !has_named) observer.warn("--label-names has no effect: no gold label is a number.");
  if (has_numbers && reads_names)
    observer.warn(
        fmt::format("the gold labels are numbers, and are read as the model's own: {} from 0. If the data "
                    "numbers them otherwise, as CoNLL-2003 may, list its names with --label-names.",
                    fmt::join(config.labels, ", ")));
  return io::gold_labels(gold, labels_for(config, {}, flags.gold.read()), flags.data.path, observer);
}

int run(const TagFlags& flags, const Observer& observer) {
  if (!flags.label_names.empty() && !flags.gold.values.empty())
    fail("tag: give --label-names or --label-values, not both.");
  const std::string kind = json_kind_of("tag", flags.out, flags.json);
  check_out(flags.out, {flags.label_names, flags.gold.values, flags.model.model, flags.model.tokenizer},
            flags.data.path);
  std::vector<io::TaggedWords> rows;
  std::vector<Sentence> sentences;
  const auto add = [&](const io::TaggedWords& row) {
    sentences.push_back(row.text ? Sentence(*row.text) : Sentence(row.words));
    rows.push_back(row);
  };
  io::for_each_tagged(flags.data.path, flags.data.options, observer, add, false);
  const LanguageModel model = flags.model.load(observer);
  const ModelConfig& config = model.model.config();
  const std::vector<Tagging> taggings = find_entities(model, sentences, flags.model.chosen_mask(), observer);
  std::vector<int> all;
  for (const Tagging& tagging : taggings)
    all.insert(all.end(), tagging.predictions.begin(), tagging.predictions.end());
  const std::vector<std::optional<int>> gold = gold_tags(flags, rows, taggings, config, observer);
  const report::TagResults results{taggings, config.labels,
                                   measure_accuracy(all, gold, static_cast<int>(config.labels.size())),
                                   count_entities(taggings, gold, config.labels)};
  deliver(
      flags.json ? report::tags_as_json(results) + '\n' : report::tags_as_text(results, flags.out.empty()),
      flags.out, [&] {
        return kind == ".json" ? report::tags_as_json(results) + '\n' : report::tags_as_json_lines(results);
      });
  return 0;
}

}  // namespace

Command tag_command() {
  const auto flags = std::make_shared<TagFlags>();
  Command command{"tag",
                  "Label each word and find entities, with a model that was trained to",
                  "grille tag --model dslim/bert-base-NER --data examples/passages.txt",
                  {},
                  [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  flags->data.add_to(command);
  std::ranges::find(command.flags, "--format", &Flag::name)->choices.emplace_back("conll");
  flags->gold.add_to(command);
  command.add({{"--label-names", &flags->label_names,
                "The names of the file's numbers from 0, such as O,B-PER,I-PER, or a file of them"},
               {"--out", &flags->out, "Write the words, labels and entities: .jsonl or .json"},
               json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
