#pragma once

#include "study/study_file.h"
#include "study/study_folder.h"

namespace grille::study {

/// What one run of one variant gave.
struct Outcome {
  TrainingLog log;
  Measurement held_out;
  std::vector<Measurement> evaluations;
  bool has_diverged = false;  // it then has only its log

  Cost measuring() const;
  double seconds() const { return log.cost.seconds + measuring().seconds; }
};

/// `outcomes` has those of each variant: one for each seed, or one if it is not trained.
Results results_of(const Study& study, std::span<const std::vector<Outcome>> outcomes);

}  // namespace grille::study
