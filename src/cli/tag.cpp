#include "grille/infer/tag.h"

#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/infer/classify.h"
#include "grille/io/corpus_file.h"
#include "grille/report/classification.h"
#include "grille/report/console.h"

namespace grille::cli {
namespace {

struct TagFlags {
  ModelFlags model;
  DataFlags data;
  GoldFlags gold;
  bool json = false;
};

int run(const TagFlags& flags, const Observer& observer) {
  std::vector<std::vector<std::string>> sentences;
  std::vector<io::Example> gold;  // for each word
  const auto add = [&](const io::TaggedWords& row) {
    sentences.push_back(row.words);
    for (const std::optional<std::string>& label : row.labels)
      gold.push_back({.label = label, .line = row.line, .shard = row.shard});
  };
  io::for_each_tagged(flags.data.path, flags.data.options, observer, add, false);
  const LanguageModel model = flags.model.load(observer);
  const std::vector<std::vector<int>> predictions =
      tag(model, sentences, flags.model.chosen_mask(), observer);
  const std::vector<std::string>& labels = model.model.config().labels;
  std::vector<int> all;
  for (const std::vector<int>& row : predictions) all.insert(all.end(), row.begin(), row.end());
  const io::Labels reading = labels_for(model.model.config(), {}, flags.gold.read());
  const std::optional<Accuracy> accuracy = measure_accuracy(
      all, io::gold_labels(gold, reading, flags.data.path, observer), static_cast<int>(labels.size()));
  if (flags.json) {
    print_json({{"labels", labels},
                {"words", sentences},
                {"predictions", predictions},
                {"accuracy", accuracy ? nlohmann::json(accuracy->value) : nlohmann::json()}});
    return 0;
  }
  for (size_t row = 0; row < sentences.size(); ++row) {
    std::string line;
    for (size_t word = 0; word < sentences[row].size(); ++word)
      line += (word > 0 ? " " : "") + sentences[row][word] + "/" + labels[predictions[row][word]];
    print(report::printable(line) + '\n');
  }
  if (accuracy) print('\n' + report::accuracy_as_text(*accuracy, labels));
  return 0;
}

}  // namespace

Command tag_command() {
  const auto flags = std::make_shared<TagFlags>();
  Command command{"tag",
                  "Label each word, with a model that was trained to",
                  "grille tag --model runs/tagger --data examples/tagged.jsonl",
                  {},
                  [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  flags->data.add_to(command);
  flags->gold.add_to(command);
  command.flags.push_back(json_flag(flags->json));
  return command;
}

}  // namespace grille::cli
