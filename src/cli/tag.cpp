#include "grille/infer/tag.h"

#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/io/corpus_file.h"
#include "grille/report/console.h"

namespace grille::cli {
namespace {

struct TagFlags {
  ModelFlags model;
  DataFlags data;
  bool json = false;
};

int run(const TagFlags& flags, const Observer& observer) {
  std::vector<std::vector<std::string>> sentences;
  for (const io::Example& row : io::read_examples(flags.data.path, flags.data.options, observer))
    sentences.push_back(io::words_of(row.text));
  const LanguageModel model = flags.model.load(observer);
  const std::vector<std::vector<int>> predictions =
      tag(model, sentences, flags.model.chosen_mask(), observer);
  const std::vector<std::string>& labels = model.model.config().labels;
  if (flags.json) {
    print_json({{"labels", labels}, {"words", sentences}, {"predictions", predictions}});
    return 0;
  }
  for (size_t row = 0; row < sentences.size(); ++row) {
    std::string line;
    for (size_t word = 0; word < sentences[row].size(); ++word)
      line.append(word > 0 ? " " : "")
          .append(sentences[row][word])
          .append("/")
          .append(labels[predictions[row][word]]);
    print(report::printable(line) + '\n');
  }
  return 0;
}

}  // namespace

Command tag_command() {
  const auto flags = std::make_shared<TagFlags>();
  Command command{"tag",
                  "Label each word, with a model that was trained to",
                  "grille tag --model runs/tagger --data sentences.txt",
                  {},
                  [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  flags->data.add_to(command);
  command.flags.push_back(json_flag(flags->json));
  return command;
}

}  // namespace grille::cli
