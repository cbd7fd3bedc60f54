#pragma once

#include "grille/study/study.h"
#include "study/eval_table.h"

namespace grille::study {

/// With a slash between them, unless the first is empty.
std::string joined(const std::string& first, const std::string& second);

/// Runs that choose an arm's learning rate.
struct Search {
  std::vector<double> rates;  // rising
  std::vector<int64_t> seeds;
  train::Recipe recipe;
};

/// One arm in one case, with all its keys.
struct Variant {
  std::string arm;
  std::string case_name;
  std::string baseline;
  train::Recipe recipe;  // without its seed
  bool trains = false;
  std::vector<EvalTable> evaluations;
  std::optional<Search> search;

  std::string name() const { return joined(case_name, arm); }
  bool has_held_out() const { return recipe.data.valid || recipe.data.synthetic; }
};

struct Study {
  Results outline;                   // all but the arms
  std::vector<std::string> metrics;  // of training, and on the held-out data
  std::vector<Variant> variants;     // case by case
  std::vector<std::string> primary;  // names without their case; empty if all are

  /// A metric's name without its case.
  std::string name_of(const EvalTable& table, const std::string& metric) const;
  bool is_primary(const std::string& name) const;
};

/// Throws if a key is wrong or a file is missing.
Study read_study(const std::filesystem::path& file, const Options& options, const Observer& observer);

}  // namespace grille::study
