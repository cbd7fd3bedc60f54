#pragma once

#include "study/study_file.h"

namespace grille::study {

/// What one run of one variant gave.
struct Outcome {
  std::map<std::string, Curve> curves;
  Measurement held_out;
  std::vector<Measurement> evaluations;
  double seconds = 0;         // of training
  bool has_diverged = false;  // it then has only its curves
};

/// `outcomes` has those of each variant: one for each seed, or one if it is not trained.
Results results_of(const Study& study, std::span<const std::vector<Outcome>> outcomes);

}  // namespace grille::study
