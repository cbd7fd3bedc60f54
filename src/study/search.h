#pragma once

#include "study/results.h"

namespace grille::study {

/// What each of the search's rates gave. `outcomes` has, rate by rate, one for each of its seeds.
std::vector<Trial> trials_of(const Search& search, std::span<const Outcome> outcomes);

/// The rate with the least loss, or NaN if all diverged. Warns if a better one may lie past the list.
double best_rate(std::span<const Trial> trials, const std::string& arm, const Observer& observer);

}  // namespace grille::study
