#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grille/infer/score.h"
#include "grille/io/data_file.h"
#include "grille/model/language_model.h"

namespace grille {

struct ClassifyOptions {
  /// For a model with a head they may be left out, or give names to its numbers.
  std::vector<std::string> labels;
  /// Holds "{text}". A label follows it after exactly one space, or none after a newline.
  std::string prompt_template = "{text}";
  /// As in `ScoreOptions`. The pad is the tokenizer's, else EOS.
  std::optional<Mask> mask;
  Padding padding = Padding::removed;
  std::optional<int64_t> batch_size;
  std::optional<Side> pad_side;
  /// For a model with a head: the second text of each row, or none.
  std::vector<std::string> pairs = {};
};

struct Classification {
  std::vector<int> predictions;             // indices into the labels; the first wins a tie
  std::vector<std::vector<double>> scores;  // [texts, labels]: log-probabilities, or a regression's numbers
  std::vector<int64_t> cut;                 // the texts whose end was dropped to fit the model
  std::vector<std::string> labels;
  Problem problem = Problem::single_label;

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

/// The template with `text` in place of each "{text}".
std::string fill_template(std::string_view prompt_template, std::string_view text);

}  // namespace grille
