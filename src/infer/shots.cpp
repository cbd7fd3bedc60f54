#include <algorithm>
#include <numeric>

#include "grille/core/random.h"
#include "grille/infer/classify.h"
#include "offered/io/message.h"

namespace grille {

std::vector<Shot> read_shots(const ShotOptions& options, const io::Labels& labels, const Observer& observer) {
  if (labels.names.empty()) fail("classify: name the labels of the examples.");
  const std::vector<io::Example> rows = io::read_examples(options.path, options.reading, observer);
  const std::vector<std::optional<int>> gold = io::gold_labels(rows, labels, options.path, observer);
  std::vector<std::vector<int64_t>> of_label(labels.names.size());
  int64_t labelled = 0;
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    if (gold[row]) of_label[*gold[row]].push_back(row);
    labelled += gold[row] ? 1 : 0;
  }
  const int64_t count = options.count.value_or(labelled);
  if (labelled == 0) io::fail_in(options.path, "no example has a label");
  if (count < 0 || count > labelled)
    io::fail_in(options.path, "{} must be from 0 to its {} labelled examples, not {}.", option("shots"),
                labelled, count);

  Random random(options.seed);
  for (std::vector<int64_t>& own : of_label) shuffle(own, random);
  std::vector<int64_t> turns(of_label.size());
  std::iota(turns.begin(), turns.end(), 0);
  shuffle(turns, random);
  std::vector<int64_t> chosen;
  std::optional<int64_t> short_label;
  for (size_t turn = 0; std::ssize(chosen) < count; ++turn) {
    const int64_t label = turns[turn % turns.size()];
    if (const size_t round = turn / turns.size(); round < of_label[label].size())
      chosen.push_back(of_label[label][round]);
    else if (!short_label)
      short_label = label;
  }
  if (short_label)
    observer.warn(io::about(options.path, "its examples of {} number {}, so the shots are not balanced.",
                            io::quote(labels.names[*short_label]), of_label[*short_label].size()));
  shuffle(chosen, random);
  std::vector<Shot> shots;
  shots.reserve(chosen.size());
  for (const int64_t row : chosen) shots.push_back({rows[row].text, *gold[row], rows[row].columns});
  if (const auto empty = std::ranges::count(shots, "", &Shot::text); empty > 0)
    observer.warn(io::about(options.path, "the text is empty in {} of the {} shots.", empty, count));
  return shots;
}

}  // namespace grille
