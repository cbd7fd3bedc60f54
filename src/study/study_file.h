#pragma once

#include "grille/study/study.h"
#include "study/eval_table.h"

namespace grille::study {

/// One arm in one case, with all its keys.
struct Variant {
  std::string arm;
  std::string case_name;
  std::string baseline;
  train::Recipe recipe;  // without its seed
  bool trains = false;
  std::vector<EvalTable> evaluations;

  std::string name() const { return case_name.empty() ? arm : case_name + "/" + arm; }
  bool has_held_out() const { return recipe.data.valid || recipe.data.synthetic; }
};

struct Study {
  Results outline;                   // all but the arms
  std::vector<std::string> metrics;  // of training, and on the held-out data
  std::vector<Variant> variants;     // case by case
};

/// Throws if a key is wrong or a file is missing.
Study read_study(const std::filesystem::path& file, const Options& options, const Observer& observer);

}  // namespace grille::study
