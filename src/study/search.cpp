#include "study/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace grille::study {

std::vector<Trial> trials_of(const Search& search, std::span<const Outcome> outcomes) {
  std::vector<Trial> trials;
  for (const double rate : search.rates) {
    std::vector<Score> losses;
    for (const Outcome& outcome : outcomes.subspan(trials.size() * search.seeds.size(), search.seeds.size()))
      losses.push_back(outcome.has_diverged ? Score{NAN} : outcome.held_out.scores.at("loss"));
    trials.push_back({rate, summarise(losses)});
  }
  return trials;
}

double best_rate(std::span<const Trial> trials, const std::string& arm, const Observer& observer) {
  const Trial& best = *std::ranges::min_element(trials, {}, [](const Trial& trial) {
    return std::isnan(trial.loss.mean) ? HUGE_VAL : trial.loss.mean;
  });
  if (std::isnan(best.loss.mean)) return NAN;
  if (&best == &trials.front() || &best == &trials.back())
    observer.warn(
        fmt::format("{}: the search chose {}, its {} rate, so a better one may lie beyond. Add to search.lr.",
                    arm, best.rate, &best == &trials.front() ? "lowest" : "highest"));
  return best.rate;
}

}  // namespace grille::study
