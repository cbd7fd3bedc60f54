#include "study/results.h"

#include <cmath>

#include "grille/core/threads.h"
#include "grille/infer/accuracy.h"
#include "grille/kernels/simd.h"
#include "offered/core/platform.h"
#include "offered/io/strings.h"

namespace grille::study {
namespace {

/// One metric of one variant, over its seeds.
struct Series {
  std::string name;
  std::vector<Score> scores;
  std::string flaw;
  std::string basis;
  std::string cut;

  bool is_finite() const {
    return std::ranges::all_of(scores, [](const Score& score) { return std::isfinite(score.value); });
  }
};

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() ? second : first + "/" + second;
}

/// Over the last tenth of the steps.
Score final_loss(const Curve& curve) {
  return {mean_of(std::span(curve.y).last((curve.y.size() + 9) / 10))->value};
}

std::vector<Series> series_of(const Study& study, const Variant& variant, std::span<const Outcome> outcomes) {
  const auto sound = std::ranges::find(outcomes, false, &Outcome::has_diverged);
  const Outcome none{.evaluations = std::vector<Measurement>(variant.evaluations.size())};
  const Outcome& one = sound == outcomes.end() ? none : *sound;
  std::vector<Series> all;
  for (const std::string& metric : study.metrics) {
    if (metric == "loss_by_position") continue;
    const bool is_of_attention = metric.ends_with("_attention") || metric == "row_sum";
    Series& series =
        all.emplace_back(Series{.name = metric,
                                .basis = is_of_attention ? "" : one.held_out.basis + one.held_out.vocabulary,
                                .cut = one.held_out.cut});
    for (const Outcome& outcome : outcomes) {
      const bool is_of_training = metric == "train_loss" || !variant.has_held_out();
      series.scores.push_back(outcome.has_diverged ? Score{NAN}
                              : is_of_training     ? final_loss(outcome.curves.at("train_loss"))
                                                   : outcome.held_out.scores.at(metric));
    }
  }
  for (size_t index = 0; index < variant.evaluations.size(); ++index) {
    const EvalTable& table = variant.evaluations[index];
    const Measurement& first = one.evaluations[index];
    for (const std::string& metric : table.metrics) {
      const bool is_taken = table.name.empty() && std::ranges::count(study.metrics, metric) > 0;
      Series& series = all.emplace_back(Series{
          joined(is_taken ? "eval" : table.name, metric),
          {},
          first.flaw,
          first.basis + (io::is_one_of(metric, "word_perplexity bits_per_byte") ? "" : first.vocabulary),
          first.cut});
      for (const Outcome& outcome : outcomes)
        series.scores.push_back(outcome.has_diverged ? Score{NAN}
                                                     : outcome.evaluations[index].scores.at(metric));
    }
  }
  return all;
}

std::string verdict_on(const Difference& difference, size_t seeds) {
  if (!difference.p)
    return seeds == 0 ? "no test: it needs an [eval] with the same items" : "no test: it needs more seeds";
  if (difference.interval == std::pair(0.0, 0.0)) return "the same";
  if (*difference.p >= 0.05) return "within the noise";
  return fmt::format("{}{}", difference.mean > 0 ? "higher" : "lower",
                     seeds == 1 ? ", in this one seed" : "");
}

void add_to_mean(Curve& mean, const Curve& one, size_t count) {
  if (mean.x.empty()) mean = {one.x, std::vector<double>(one.y.size())};
  // Packed epochs can differ by a step among the seeds.
  mean.x.resize(std::min(mean.x.size(), one.x.size()));
  mean.y.resize(mean.x.size());
  for (size_t index = 0; index < mean.y.size(); ++index)
    mean.y[index] += one.y[index] / static_cast<double>(count);
}

/// At most 200 points, each the mean of its neighbours.
Curve thinned(const Curve& curve) {
  Curve thin;
  const size_t step = (curve.x.size() + 199) / 200;
  for (size_t first = 0; first < curve.x.size(); first += step) {
    const size_t count = std::min(step, curve.x.size() - first);
    thin.x.push_back(mean_of(std::span(curve.x).subspan(first, count))->value);
    thin.y.push_back(mean_of(std::span(curve.y).subspan(first, count))->value);
  }
  return thin;
}

Arm exhibits_of(const Study& study, const Variant& variant, std::vector<Outcome> outcomes) {
  // Those of the seeds that did not diverge, or else the first one's curves as far as they go.
  const auto diverged = std::ranges::stable_partition(outcomes, std::not_fn(&Outcome::has_diverged));
  outcomes.resize(std::max<size_t>(outcomes.size() - diverged.size(), 1));
  Arm arm{variant.arm, variant.case_name, variant.baseline};
  const auto add_positions = [&](const std::string& name, const Measurement& found) {
    Curve curve;
    for (size_t position = 0; position < found.loss_by_position.size(); ++position) {
      if (found.loss_by_position[position] < 0) continue;
      curve.x.push_back(static_cast<double>(position));
      curve.y.push_back(found.loss_by_position[position]);
    }
    if (!curve.x.empty()) add_to_mean(arm.curves[joined(name, "loss_by_position")], curve, outcomes.size());
  };
  for (const Outcome& outcome : outcomes) {
    for (const auto& [name, curve] : outcome.curves) add_to_mean(arm.curves[name], curve, outcomes.size());
    if (std::ranges::count(study.metrics, "loss_by_position") > 0) add_positions("", outcome.held_out);
    for (size_t index = 0; index < outcome.evaluations.size(); ++index) {
      const std::string& name = variant.evaluations[index].name;
      add_positions(name.empty() ? "eval" : name, outcome.evaluations[index]);
    }
  }
  if (arm.curves.contains("train_loss")) arm.curves["train_loss"] = thinned(arm.curves["train_loss"]);
  const auto show = [&](const Measurement& found) {
    arm.masks.insert(arm.masks.end(), found.masks.begin(), found.masks.end());
    arm.attention.insert(arm.attention.end(), found.attention.begin(), found.attention.end());
    arm.samples.insert(arm.samples.end(), found.samples.begin(), found.samples.end());
  };
  show(outcomes[0].held_out);
  std::ranges::for_each(outcomes[0].evaluations, show);
  return arm;
}

std::string describe_machine() {
  const std::string name(io::trim(platform::processor_name()));
  return fmt::format("{}, {}, {} threads", name.empty() ? "a processor" : name, simd_target(),
                     thread_count());
}

}  // namespace

Results results_of(const Study& study, std::span<const std::vector<Outcome>> outcomes) {
  Results results = study.outline;
  results.version = GRILLE_VERSION;
  results.machine = describe_machine();
  for (size_t index = 0; index < outcomes.size(); ++index) {
    const Variant& variant = study.variants[index];
    const auto baseline = std::ranges::find_if(study.variants, [&](const Variant& other) {
      return other.arm == variant.baseline && other.case_name == variant.case_name;
    });
    const std::vector<Series> theirs =
        series_of(study, *baseline, outcomes[baseline - study.variants.begin()]);
    Arm& arm = results.arms.emplace_back(exhibits_of(study, variant, outcomes[index]));
    for (Series& own : series_of(study, variant, outcomes[index])) {
      Metric& metric = arm.metrics.emplace_back(Metric{
          .name = joined(variant.case_name, own.name), .summary = summarise(own.scores), .flaw = own.flaw});
      const auto other = std::ranges::find(theirs, own.name, &Series::name);
      if (!own.is_finite()) {
        metric.summary = {.mean = NAN, .values = metric.summary.values};
        metric.verdict = "diverged";
        continue;
      }
      if (variant.arm == variant.baseline || other == theirs.end()) continue;
      if (!other->is_finite()) {
        metric.verdict = "not comparable: the baseline diverged";
        continue;
      }
      if (own.basis != other->basis) {
        metric.verdict = "not comparable: other targets were scored";
        continue;
      }
      for (Score& score : own.scores) score.items.resize(own.cut == other->cut ? score.items.size() : 0);
      metric.difference = compare(own.scores, other->scores);
      metric.verdict = own.flaw.empty() && other->flaw.empty()
                           ? verdict_on(*metric.difference, results.seeds.size())
                           : "not meaningful";
    }
    for (const Outcome& outcome : outcomes[index]) {
      results.seconds += outcome.seconds + outcome.held_out.seconds;
      for (const Measurement& found : outcome.evaluations) results.seconds += found.seconds;
    }
  }
  return results;
}

}  // namespace grille::study
