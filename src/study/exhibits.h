#pragma once

#include "study/results.h"

namespace grille::study {

/// An arm with its curves, pictures and samples, but no metrics yet.
Arm exhibits_of(const Study& study, const Variant& variant, std::vector<Outcome> outcomes);

}  // namespace grille::study
