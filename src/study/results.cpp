#include "study/results.h"

#include <cmath>

#include "grille/core/threads.h"
#include "grille/infer/accuracy.h"
#include "grille/kernels/simd.h"
#include "offered/core/platform.h"
#include "offered/io/strings.h"
#include "study/exhibits.h"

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
                              : is_of_training     ? final_loss(outcome.log.curves.at("train_loss"))
                                                   : outcome.held_out.scores.at(metric));
    }
  }
  for (size_t index = 0; index < variant.evaluations.size(); ++index) {
    const EvalTable& table = variant.evaluations[index];
    const Measurement& first = one.evaluations[index];
    for (const std::string& metric : table.metrics) {
      Series& series = all.emplace_back(Series{
          study.name_of(table, metric),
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

void add(Cost& sum, const Cost& more, double weight = 1) {
  sum.seconds += weight * more.seconds;
  sum.pairs = sum.pairs && more.pairs ? std::optional(*sum.pairs + weight * *more.pairs) : std::nullopt;
}

/// A run that diverged stopped early, so it is left out.
void add_costs(Arm& arm, std::span<const Outcome> outcomes) {
  const auto sound = static_cast<double>(std::ranges::count(outcomes, false, &Outcome::has_diverged));
  if (sound == 0) arm.training = arm.measuring = {NAN, std::nullopt};
  for (const Outcome& outcome : outcomes) {
    if (outcome.has_diverged) continue;
    add(arm.training, outcome.log.cost, 1 / sound);
    add(arm.measuring, outcome.measuring(), 1 / sound);
  }
}

/// The comparisons of the primary metrics are one family, and the rest another.
void correct_for_multiplicity(Results& results, bool of_primary) {
  std::vector<Difference*> family;
  std::vector<double> raw;
  for (Arm& arm : results.arms) {
    for (Metric& metric : arm.metrics) {
      if (metric.is_primary != of_primary || !metric.difference || !metric.difference->p ||
          metric.verdict == "not meaningful")
        continue;
      family.push_back(&*metric.difference);
      raw.push_back(*metric.difference->p);
    }
  }
  const std::vector<double> corrected = holm(raw);
  for (size_t index = 0; index < family.size(); ++index) family[index]->holm_p = corrected[index];
}

std::string describe_machine() {
  const std::string name(io::trim(platform::processor_name()));
  return fmt::format("{}, {}, {} threads", name.empty() ? "a processor" : name, simd_target(),
                     thread_count());
}

}  // namespace

Cost Outcome::measuring() const {
  Cost cost;
  const auto count = [&](const Measurement& found) {
    add(cost,
        {found.seconds, found.visible_pairs < 0 ? std::nullopt : std::optional<double>(found.visible_pairs)});
  };
  if (held_out.seconds > 0) count(held_out);
  std::ranges::for_each(evaluations, count);
  return cost;
}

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
      Metric& metric = arm.metrics.emplace_back(Metric{.name = joined(variant.case_name, own.name),
                                                       .summary = summarise(own.scores),
                                                       .flaw = own.flaw,
                                                       .is_primary = study.is_primary(own.name)});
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
    add_costs(arm, outcomes[index]);
    for (const Outcome& outcome : outcomes[index]) results.seconds += outcome.seconds();
  }
  for (const bool of_primary : {true, false}) correct_for_multiplicity(results, of_primary);
  return results;
}

}  // namespace grille::study
