#pragma once

#include "grille/model/language_model.h"
#include "offered/train/settings.h"
#include "study/measurement.h"

namespace grille::study {

/// A study's [eval], or one [eval.NAME], with its paths resolved.
// NOLINTNEXTLINE(bugprone-exception-escape): the JSON library's destructor allocates
struct EvalTable {
  std::string name;
  nlohmann::json keys;
  std::vector<std::string> metrics;

  std::string data() const { return keys["data"]; }
  bool needs_model() const { return keys["task"] != "predictions"; }

  /// Checks the keys, against a `planned` model too, and reads the data. The model may be null if none is
  /// needed.
  std::function<Measurement(const LanguageModel*)> prepare(const Observer& observer,
                                                           const ModelConfig* planned = nullptr) const;
};

/// `keys` are those under "eval.". One that names no table belongs to all.
std::vector<EvalTable> read_eval_tables(const nlohmann::json& keys, const train::Settings& settings);

/// Names become those of folders and metrics.
void check_plain_name(const std::string& name, const std::string& source);

}  // namespace grille::study
