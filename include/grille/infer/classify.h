#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grille/infer/score.h"
#include "grille/io/data_file.h"
#include "grille/model/language_model.h"

namespace grille {

/// What fills a template's other places, by their names.
using TemplateColumns = std::map<std::string, std::string>;

/// A solved example, which goes before each text.
struct Shot {
  std::string text;
  int label = 0;
  TemplateColumns columns = {};
};

struct ClassifyOptions {
  /// For a model with a head they may be left out, or give names to its numbers.
  std::vector<std::string> labels;
  /// Holds "{text}", or the names of `columns` in braces. A label follows it after exactly one space, or none
  /// after a newline.
  std::string prompt_template = "{text}";
  /// As in `ScoreOptions`. The pad is the tokenizer's, else EOS.
  std::optional<Mask> mask;
  Padding padding = Padding::removed;
  std::optional<int64_t> batch_size;
  std::optional<Side> pad_side;
  /// For a model with a head: the second text of each row, or none.
  std::vector<std::string> pairs = {};
  std::vector<TemplateColumns> columns = {};  // for each text, or none
  std::vector<Shot> shots = {};
  /// Divides each label's probability by what it has for a text that says nothing (Zhao et al., 2021).
  bool calibrate = false;
  /// Each filled template is a user's message in the model's chat template, and a label its answer.
  bool chat = false;
  std::optional<std::string> system = {};
};

struct Classification {
  std::vector<int> predictions;             // indices into the labels; the first wins a tie
  std::vector<std::vector<double>> scores;  // [texts, labels]: log-probabilities, or a regression's numbers
  std::vector<int64_t> cut;                 // the texts whose end was dropped to fit the model
  std::vector<std::string> labels;
  Problem problem = Problem::single_label;
  std::vector<double> bias =
      {};  // with `calibrate`: the log-probability that was taken from each label's scores

  /// The labels that hold: of several, those with a probability above a half.
  std::vector<int> chosen(size_t text) const;
};

/// Throws what `classify` would about these options, without a model.
void check(const ClassifyOptions& options);

/// The label that the model's head gives each text, or else the one that is the likeliest continuation of its
/// prompt.
Classification classify(const LanguageModel& language_model, std::span<const std::string> texts,
                        const ClassifyOptions& options, const Observer& observer = {});

/// How to read gold labels for this model. `names` are as in `ClassifyOptions`, and `values` may be empty.
io::Labels labels_for(const ModelConfig& model, std::vector<std::string> names,
                      std::vector<std::string> values = {});

struct ShotOptions {
  std::string path;
  io::DataOptions reading;
  std::optional<int64_t> count;  // by default all
  uint64_t seed = 0;
};

/// Draws equally many examples of each label, as far as the count and the file allow, in a random order.
std::vector<Shot> read_shots(const ShotOptions& options, const io::Labels& labels,
                             const Observer& observer = {});

/// The names that a template has in braces: what `io::DataOptions::more_columns` takes.
std::vector<std::string> columns_in(std::string_view prompt_template);

/// The template with `text` in place of each "{text}".
std::string fill_template(std::string_view prompt_template, std::string_view text);

}  // namespace grille
