#include "audit/lab.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace grille::audit {
namespace {

// Other pads count as another shape: a model may pick its kernel by whether there are any.
bool has_one_shape(const Experiment& experiment) {
  Input second = experiment.second;
  second.tokens = experiment.first.tokens;
  return second == experiment.first;
}

}  // namespace

bool is_chosen(const std::vector<std::string>& chosen, std::string_view name) {
  return chosen.empty() || std::ranges::count(chosen, name) > 0;
}

Lab::Lab(Subject& subject, const std::string& mode, const Options& options, std::vector<int64_t> lengths,
         Record& record)
    : Runner(subject, mode, options.seed),
      options_(options),
      lengths_(std::move(lengths)),
      record_(record),
      is_first_mode_(record.report.probes.empty()) {}

std::optional<std::string> Lab::prepare() {
  const int64_t length = lengths_[0];
  const Input base = input(length);
  const Outputs outputs = run(base);
  has_token_outputs_ = outputs.tokens.defined();
  const std::vector<Match> all = matches_from({}, {}, length, true);
  Input reseeded = base;
  ++reseeded.seed;
  stochastic_ = difference_of(outputs, run_again(reseeded), all).size > 0 &&
                difference_of(outputs, run_again(base), all).size == 0;
  noise_at(length);
  const Difference signal = difference_of(outputs, run_again(changed(base, 0, length)), all);
  if (signal.size == 0) return "no output moves when every token changes.";
  if (signal.size > 2 * limit(signal.scale)) return std::nullopt;
  return fmt::format(
      "changing every token moves the outputs by {:.2g}, and differences up to {:.2g} count as noise.",
      signal.size, limit(signal.scale));
}

std::vector<int64_t> Lab::few_lengths() const {
  if (options_.thorough || !options_.lengths.empty()) return lengths_;
  if (!is_first_mode_ || is_lean() || lengths_.size() == 1) return {lengths_[0]};
  return {lengths_[0], lengths_.back()};
}

std::vector<Call> Lab::calls(std::string_view check) const {
  std::vector<Call> chosen;
  std::ranges::copy_if(description().calls, std::back_inserter(chosen), [&](const Call& call) {
    return call.check == check && is_chosen(options_.calls, call.name);
  });
  return chosen;
}

bool Lab::has_failed(std::string_view check, std::string_view call, std::string_view what) const {
  return std::ranges::any_of(record_.report.probes, [&](const Probe& probe) {
    return !probe.passed && probe.mode == mode() && probe.check == check && probe.call == call &&
           probe.what.starts_with(what);
  });
}

const Noise& Lab::noise_at(int64_t length) {
  if (!noise_.contains(length)) noise_.emplace(length, measure_noise(*this, length, stochastic_));
  return noise_.at(length);
}

double Lab::row_rounding_at(int64_t length) {
  if (!row_rounding_.contains(length)) row_rounding_.emplace(length, measure_row_rounding(*this, length));
  return row_rounding_.at(length);
}

double Lab::limit(double scale) const {
  const auto rounding = row_rounding_.find(lengths_[0]);
  return options_.tolerance.value_or(std::max(noise_.at(lengths_[0]).limit(true, scale),
                                              rounding == row_rounding_.end() ? 0 : 4 * rounding->second));
}

Difference Lab::measure(const Experiment& experiment) {
  const Outputs first = run(experiment.first);
  return difference_of(first, run(experiment.second), experiment.matches);
}

std::optional<Fault> Lab::test(const Experiment& experiment) {
  const bool same_shape = has_one_shape(experiment);
  const Difference difference = measure(experiment);
  const auto limit_of = [&](const Noise& noise) {
    return options_.tolerance.value_or(noise.limit(same_shape, difference.scale));
  };
  // The noise of a long input is dear, so it is measured only where it could change the verdict.
  const Noise* noise = &noise_at(lengths_[0]);
  if (difference.size > limit_of(*noise) && difference.size < 100 * limit_of(*noise))
    noise = &noise_at(experiment.first.length);
  double limit = limit_of(*noise);
  double floor = noise->floor(same_shape);
  const bool is_exact = same_shape && noise->exact;
  bool may_be_chance = !is_exact && (description().routed || description().epsilon > 1e-6);
  if (is_exact && !options_.tolerance && difference.size > limit &&
      may_be_row_rounding(difference.size, difference.scale)) {
    floor = std::max(row_rounding_at(lengths_[0]), row_rounding_at(experiment.first.length));
    may_be_chance = 4 * floor > limit;
    limit = std::max(limit, 4 * floor);
  }
  bool failed = difference.size > limit;
  // One rounding can send a token to another expert, or grow through many layers. A fault comes back.
  if (failed && may_be_chance) {
    const auto recurs = [&](int64_t steps) {
      Experiment again = experiment;
      again.first = relabelled(again.first, steps);
      again.second = relabelled(again.second, steps);
      return measure(again).size > limit;
    };
    failed = recurs(1) || (recurs(2) && recurs(3));
  }
  const bool is_known = std::ranges::any_of(report().probes, [&](const Probe& probe) {
    return !probe.passed && probe.mode != mode() && probe.what == experiment.what &&
           probe.call == experiment.first.call;
  });
  count({.check = experiment.check,
         .call = experiment.first.call,
         .what = experiment.what,
         .difference = difference.size,
         .noise = floor,
         .limit = limit,
         .passed = !failed},
        experiment.first.length);
  if (!failed) return std::nullopt;
  Fault fault{experiment, difference, floor};
  if (same_shape && !(is_known && is_lean())) narrow(fault, limit);
  return fault;
}

void Lab::narrow(Fault& fault, double limit) {
  std::vector<int64_t> all;
  for (int64_t index = 0; index < std::ssize(fault.first.tokens); ++index) {
    if (fault.first.tokens[index] != fault.second.tokens[index]) all.push_back(index);
  }
  std::span<const int64_t> changes = all;
  const auto keep_only = [&](std::span<const int64_t> part) {
    Experiment smaller = fault;
    smaller.second = fault.first;
    for (const int64_t index : part) smaller.second.tokens[index] = fault.second.tokens[index];
    const Difference difference = measure(smaller);
    if (difference.size <= limit) return false;
    fault.second = smaller.second;
    fault.difference = difference;
    changes = part;
    return true;
  };
  while (changes.size() > 1 &&
         (keep_only(changes.first(changes.size() / 2)) || keep_only(changes.subspan(changes.size() / 2)))) {
  }
  if (!changes.empty()) fault.token = {changes[0] / fault.first.length, changes[0] % fault.first.length};
}

std::string Lab::first_layer(const Fault& fault) {
  if (fault.difference.match.first.position == Place::pooled) return {};
  const auto watch = [&](Input watched, Place place) {
    watched.watch = place;
    return run_again(watched).layers;
  };
  const std::vector<LayerState> second = watch(fault.second, fault.difference.match.second);
  std::map<std::string_view, std::deque<const LayerState*>> by_name;  // a module may run several times
  for (const LayerState& state : second) by_name[state.name].push_back(&state);
  Noise rounding = noise_at(lengths_[0]);
  rounding.repeated = rounding.reshaped = 0;  // those are in the outputs' units
  for (const LayerState& state : watch(fault.first, fault.difference.match.first)) {
    std::deque<const LayerState*>& twins = by_name[state.name];
    if (twins.empty()) continue;
    const std::vector<float>& other = twins.front()->values;
    twins.pop_front();
    if (other.size() != state.values.size()) continue;
    const Difference difference = difference_of(state.values, other);
    // Rounding that spreads shows in the layers before a leak too, but far more faintly.
    const bool is_faint =
        may_be_row_rounding(difference.size, difference.scale) &&
        100 * difference.size * fault.difference.scale < fault.difference.size * difference.scale;
    if (!is_faint && difference.size > rounding.limit(has_one_shape(fault), difference.scale))
      return state.name;
  }
  return {};
}

void Lab::find(const Fault& fault, const std::string& kind, const std::string& effect,
               const std::string& cause, bool is_promised) {
  const Difference& difference = fault.difference;
  Finding finding{.check = fault.check,
                  .message = fmt::format("{} by {:.2g} (noise {:.2g}) at length {}.", effect, difference.size,
                                         fault.noise, fault.first.length),
                  .cause = cause,
                  .call = fault.first.call,
                  .length = fault.first.length,
                  .output = difference.match.first,
                  .token = fault.token,
                  .size = difference.size,
                  .noise = fault.noise,
                  .severity = is_promised ? Severity::error : Severity::hazard};
  if (!std::isfinite(difference.size))
    finding.cause = "One of the two outputs is not finite, as when a row sees nothing.";
  if (description().epsilon > 1e-6 && difference.size <= 8 * description().epsilon * difference.scale)
    finding.cause += " The size is within the rounding of 16 bits: audit the model in f32 to be sure.";
  if (std::ranges::count(record_.kinds, fault.check + kind) == 0) {
    finding.layer = first_layer(fault);
    finding.reproduce = subject().reproduce(fault.first, fault.second, difference.match);
  }
  add(std::move(finding), kind);
}

void Lab::add(Finding finding, const std::string& kind) {
  const size_t index = std::ranges::find(record_.kinds, finding.check + kind) - record_.kinds.begin();
  if (index == record_.kinds.size()) {
    record_.kinds.push_back(finding.check + kind);
    report().findings.push_back(std::move(finding));
  }
  std::vector<std::string>& modes = report().findings[index].modes;
  if (std::ranges::count(modes, mode()) == 0) modes.push_back(mode());
}

void Lab::count(Probe probe, int64_t length) {
  probe.mode = mode();
  const auto key = [](const Probe& one) { return std::tie(one.check, one.mode, one.call, one.what); };
  std::vector<Probe>& all = report().probes;
  auto known = std::ranges::find(all, key(probe), key);
  if (known == all.end()) known = all.insert(known, probe);
  if (probe.difference > known->difference) {
    known->difference = probe.difference;
    known->noise = probe.noise;
    known->limit = probe.limit;
  }
  known->passed = known->passed && probe.passed;
  ++known->experiments;
  if (std::ranges::count(known->lengths, length) == 0) known->lengths.push_back(length);
}

void Lab::skip(const std::string& check, const std::string& reason) {
  const Skipped entry{check, mode(), reason};
  if (std::ranges::count(report().skipped, entry) == 0) report().skipped.push_back(entry);
}

void Lab::attempt(const std::string& check, const std::string& what, const std::function<void()>& probe) {
  bool& has_run = record_.attempts[{check, what}];
  try {
    probe();
    has_run = true;
  } catch (const Refusal& refusal) {
    skip(check, fmt::format("{}: {}", what, refusal.what()));
  }
}

std::string why_not_resized(const Lab& lab) {
  return lab.is_stochastic() ? "another shape would draw other random numbers."
                             : "the declared mask is for one length.";
}

Input with_pads(const Lab& lab, Input input, const Call& call, int64_t first, int64_t count) {
  input.call = call.name;
  input.keep.resize(input.tokens.size(), 1);
  std::fill_n(input.keep.begin() + first, count, 0);
  std::fill_n(input.tokens.begin() + first, count, lab.pad());
  return input;
}

}  // namespace grille::audit
