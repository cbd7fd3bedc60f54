#include "study/exhibits.h"

#include <algorithm>

#include "grille/infer/accuracy.h"

namespace grille::study {
namespace {

/// Of its first `size` points, at most `most`, each the mean of its neighbours.
Curve thinned(const Curve& curve, size_t size, size_t most) {
  Curve thin;
  const size_t step = (size + most - 1) / most;
  for (size_t first = 0; first < size; first += step) {
    const size_t count = std::min(step, size - first);
    thin.x.push_back(mean_of(std::span(curve.x).subspan(first, count))->value);
    thin.y.push_back(mean_of(std::span(curve.y).subspan(first, count))->value);
  }
  return thin;
}

Curve mean_over_seeds(std::vector<Curve> seeds, bool thins) {
  // Packed epochs can differ by a step among the seeds.
  const size_t size =
      std::ranges::min_element(seeds, {}, [](const Curve& one) { return one.x.size(); })->x.size();
  for (Curve& seed : seeds) seed = thinned(seed, size, thins ? 200 : size);
  Curve mean{seeds[0].x};
  std::vector<Score> scores(seeds.size());
  for (size_t point = 0; point < mean.x.size(); ++point) {
    for (size_t seed = 0; seed < seeds.size(); ++seed) scores[seed].value = seeds[seed].y[point];
    const Summary summary = summarise(scores);
    mean.y.push_back(summary.mean);
    if (!summary.interval) continue;
    mean.low.push_back(summary.interval->first);
    mean.high.push_back(summary.interval->second);
  }
  return mean;
}

}  // namespace

Arm exhibits_of(const Study& study, const Variant& variant, std::vector<Outcome> outcomes) {
  // Those of the seeds that did not diverge, or else the first one's curves as far as they go.
  const auto diverged = std::ranges::stable_partition(outcomes, std::not_fn(&Outcome::has_diverged));
  outcomes.resize(std::max<size_t>(outcomes.size() - diverged.size(), 1));
  std::map<std::string, std::vector<Curve>> curves;
  const auto add_positions = [&](const std::string& name, const Measurement& found) {
    Curve curve;
    for (size_t position = 0; position < found.loss_by_position.size(); ++position) {
      if (found.loss_by_position[position] < 0) continue;
      curve.x.push_back(static_cast<double>(position));
      curve.y.push_back(found.loss_by_position[position]);
    }
    if (!curve.x.empty()) curves[joined(name, "loss_by_position")].push_back(curve);
  };
  for (const Outcome& outcome : outcomes) {
    for (const auto& [name, curve] : outcome.log.curves) curves[name].push_back(curve);
    if (std::ranges::count(study.metrics, "loss_by_position") > 0) add_positions("", outcome.held_out);
    for (size_t index = 0; index < outcome.evaluations.size(); ++index) {
      const std::string& name = variant.evaluations[index].name;
      add_positions(name.empty() ? "eval" : name, outcome.evaluations[index]);
    }
  }
  Arm arm{variant.arm, variant.case_name, variant.baseline};
  for (const auto& [name, seeds] : curves) arm.curves[name] = mean_over_seeds(seeds, name == "train_loss");
  const auto show = [&](const Measurement& found) {
    arm.masks.insert(arm.masks.end(), found.masks.begin(), found.masks.end());
    arm.attention.insert(arm.attention.end(), found.attention.begin(), found.attention.end());
    arm.head_attention.insert(arm.head_attention.end(), found.head_attention.begin(),
                              found.head_attention.end());
    arm.samples.insert(arm.samples.end(), found.samples.begin(), found.samples.end());
  };
  show(outcomes[0].held_out);
  std::ranges::for_each(outcomes[0].evaluations, show);
  return arm;
}

}  // namespace grille::study
