#include "grille/audit/audit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "audit/verdict.h"
#include "offered/core/fail.h"
#include "offered/core/nearest.h"

namespace grille::audit {
namespace {

// In the order of `check_names`.
constexpr std::array probes = {probe_future, probe_padding, probe_packing,  probe_cache,
                               probe_batch,  probe_nan,     probe_generate, probe_missing};

void check_known(const char* kind, const std::vector<std::string>& given,
                 std::span<const std::string_view> known) {
  for (const std::string& name : given) {
    if (std::ranges::count(known, name) == 0)
      fail("audit: there is no {} '{}' here. {}", kind, name,
           known.empty() ? "It has none." : suggest(name, known));
  }
}

void check_setting(const Description& model, const Options& options) {
  check_known("check", options.checks, check_names);
  check_known("mode", options.modes, std::vector<std::string_view>(model.modes.begin(), model.modes.end()));
  std::vector<std::string_view> calls;
  std::ranges::transform(model.calls, std::back_inserter(calls),
                         [](const Call& call) -> std::string_view { return call.name; });
  check_known("call", options.calls, calls);
  if (!options.pad_side.empty() && options.pad_side != "left" && options.pad_side != "right")
    fail("audit: the pad side must be left or right, not '{}'.", options.pad_side);
  if (model.layers.value_or(1) < 1) fail("audit: there must be at least 1 layer, not {}.", *model.layers);
  if (options.tolerance && (*options.tolerance < 0 || !std::isfinite(*options.tolerance)))
    fail("audit: the tolerance must be 0 or more, not {}.", *options.tolerance);
  if (model.vocab_size < 2 || model.vocab_size > 1 << 24)
    fail("audit: the vocabulary must have from 2 to 2^24 tokens, not {}.", model.vocab_size);
  if (model.pad && (*model.pad < 0 || *model.pad >= model.vocab_size))
    fail("audit: the pad token {} is outside the vocabulary of {}.", *model.pad, model.vocab_size);
  if (model.masks.empty() || model.layers.value_or(std::ssize(model.masks)) < std::ssize(model.masks))
    fail("audit: {} masks do not fit {} layers.", model.masks.size(), model.layers.value_or(0));
  for (const Mask& mask : model.masks) {
    if (mask.batch().value_or(1) > 1)
      fail("audit: the declared mask has several batch rows. Declare one row's.");
  }
  const int64_t most = std::min<int64_t>(model.max_length.value_or(1 << 20), 1 << 20);
  const std::optional<int64_t> fixed = fixed_length(model);
  for (const int64_t length : options.lengths) {
    if (length < 2 || length > most) fail("audit: a length must be from 2 to {}, not {}.", most, length);
    if (fixed.value_or(length) != length)
      fail("audit: the declared mask is for {} tokens, not {}.", *fixed, length);
  }
  if (fixed.value_or(most) < 2 || fixed.value_or(0) > most)
    fail("audit: it needs from 2 to {} tokens, not {}.", most, fixed.value_or(most));
}

/// Fast paths often need a round length, and edge cases an odd one.
std::vector<int64_t> choose_lengths(Runner& runner, const Options& options, Report& report) {
  const Description& model = runner.description();
  std::vector<int64_t> lengths = options.lengths;
  if (fixed_length(model)) lengths = {*fixed_length(model)};
  std::ranges::sort(lengths);
  lengths.erase(std::ranges::unique(lengths).begin(), lengths.end());
  if (!lengths.empty()) return lengths;

  std::string refusal;
  const auto takes = [&](int64_t length) {
    try {
      if (!model.max_length) runner.run(runner.input(length));
      return length <= model.max_length.value_or(length);
    } catch (const Refusal& error) {
      refusal = std::string(": ") + error.what();
      return false;
    }
  };
  for (const int64_t wanted : {19, 128, 523, 1024, 1035}) {
    if (wanted >= 1024 && !options.thorough) break;
    if (takes(wanted)) {
      lengths.push_back(wanted);
      continue;
    }
    int64_t longest = lengths.empty() ? 1 : lengths.back();
    for (int64_t refused = wanted; refused - longest > 1;) {
      const int64_t middle = (longest + refused) / 2;
      (takes(middle) ? longest : refused) = middle;
    }
    if (longest == 1) fail("audit: the model takes no length that was tried{} Name its lengths.", refusal);
    if (lengths.empty() || longest > lengths.back()) lengths.push_back(longest);
    report.skipped.push_back({.reason = fmt::format("lengths past {}, which it does not take{}", longest,
                                                    refusal.empty() ? "." : refusal)});
    break;
  }
  return lengths;
}

void probe_mode(Lab& lab, const std::function<void()>& step) {
  std::optional<std::string> hopeless;
  try {
    hopeless = lab.prepare();
  } catch (const Refusal& refusal) {
    return lab.skip({}, refusal.what());
  }
  if (hopeless) lab.skip({}, *hopeless);
  for (size_t index = 0; index < probes.size(); ++index) {
    step();
    // Outputs that are all NaN do not move either.
    if (hopeless && probes[index] != probe_nan) continue;
    if (is_chosen(lab.options().checks, check_names[index])) probes[index](lab);
  }
  if (hopeless)
    std::erase_if(lab.report().probes,
                  [&](const Probe& probe) { return probe.mode == lab.mode() && probe.passed; });
}

void name_safe_calls(const Description& model, Report& report) {
  for (Finding& finding : report.findings) {
    if (says_mask_is_ignored(finding)) continue;
    std::vector<std::string> descriptions;
    for (const Call& call : model.calls) {
      const auto is_its = [&](const Probe& probe) {
        return probe.check == call.check && probe.call == call.name;
      };
      const auto has_failed = [&](const Finding& other) {
        return other.call == call.name && other.check != "nan";
      };
      if (call.check != finding.check || std::ranges::none_of(report.probes, is_its) ||
          std::ranges::any_of(report.findings, has_failed)) {
        continue;
      }
      finding.safe_calls.push_back(call.name);
      descriptions.push_back(call.description);
    }
    if (!descriptions.empty())
      finding.message += fmt::format(" It is safe with {}.", fmt::join(descriptions, "; or with "));
  }
}

// A pass must not stand for something that was asked for and never ran.
void check_probed(const Options& options, const Report& report) {
  const auto require = [&](const std::string& name, std::string Probe::* field) {
    if (std::ranges::any_of(report.probes,
                            [&](const Probe& probe) { return name.empty() || probe.*field == name; }))
      return;
    std::vector<std::string_view> reasons;
    for (const Skipped& skipped : report.skipped) {
      const bool bears =
          name.empty() || field != &Probe::check || skipped.check == name || skipped.check.empty();
      if (bears && !skipped.reason.ends_with("not asked for.") &&
          std::ranges::count(reasons, skipped.reason) == 0)
        reasons.push_back(skipped.reason);
    }
    fail("audit: {} could be probed: {}", name.empty() ? "nothing" : "nothing of " + name,
         fmt::join(reasons, " And "));
  };
  require({}, &Probe::check);
  for (const int64_t length : options.lengths) {
    const std::string refused = fmt::format("length {}:", length);
    const auto entry = std::ranges::find_if(
        report.skipped, [&](const Skipped& one) { return one.reason.starts_with(refused); });
    if (entry != report.skipped.end()) fail("audit: the model refused the {}", entry->reason);
  }
  if (!report.fails(Severity::error)) {  // an error may be why another check did not run
    for (const std::string& name : options.checks) require(name, &Probe::check);
    for (const std::string& name : options.calls) require(name, &Probe::call);
  }
  for (const std::string& name : options.modes) require(name, &Probe::mode);
}

/// Probes the subject itself, and none of its parts.
Report examine(Subject& subject, const Options& options, const std::function<void()>& step) {
  const Description& model = subject.description();
  Record record{{.subject = model.name, .layers = model.layers}};
  Report& report = record.report;
  for (const Mask& mask : model.masks)
    report.declared += (report.declared.empty() ? "" : ", then ") + mask.to_string();
  std::ranges::copy_if(model.skipped, std::back_inserter(report.skipped), [&](const Skipped& entry) {
    return entry.check.empty() || is_chosen(options.checks, entry.check);
  });
  std::vector<int64_t> lengths;
  for (const std::string& mode : model.modes) {
    if (!is_chosen(options.modes, mode)) continue;
    if (lengths.empty()) {
      Runner trial(subject, mode, options.seed);
      lengths = choose_lengths(trial, options, report);
    }
    Lab lab(subject, mode, options, lengths, record);
    probe_mode(lab, step);
  }
  name_safe_calls(model, report);
  rank_findings(model, report);
  list_unprobed(model, options, record);
  return std::move(report);
}

}  // namespace

Report run(Subject& subject, const Options& options, const Observer& observer) {
  const Description& model = subject.description();
  check_setting(model, options);
  const std::vector<Subject*> parts = subject.parts();
  const auto steps_of = [&](const Subject* one) {
    return std::ssize(probes) * std::ranges::count_if(one->description().modes, [&](const std::string& mode) {
             return is_chosen(options.modes, mode);
           });
  };
  int64_t steps = steps_of(&subject);
  for (const Subject* part : parts) steps += steps_of(part);
  int64_t done = 0;
  const auto step = [&] { observer.progress({"audit", done++, steps}); };
  Report report = examine(subject, options, step);
  for (Subject* part : parts) {
    Report own = examine(*part, options, step);
    // A check that does not apply to a part is no news.
    std::erase_if(own.skipped,
                  [&](const Skipped& entry) { return !entry.check.empty() && own.unprobed.empty(); });
    add_part(std::move(own), report);
  }
  observer.progress({"audit", steps, steps});

  const auto leave_out = [&](const char* kind, const std::vector<std::string>& chosen,
                             std::string_view name) {
    if (!is_chosen(chosen, name))
      report.skipped.push_back({.reason = fmt::format("the {} {}, which was not asked for.", kind, name)});
  };
  for (const std::string_view name : check_names) leave_out("check", options.checks, name);
  for (const std::string& name : model.modes) leave_out("mode", options.modes, name);
  for (const Call& call : model.calls) leave_out("call", options.calls, call.name);
  check_probed(options, report);
  const bool probed_future = std::ranges::count(report.probes, "future", &Probe::check) > 0;
  const auto excuse = std::ranges::find(report.skipped, "future", &Skipped::check);
  if (!probed_future && excuse != report.skipped.end() && !excuse->reason.starts_with("the declared"))
    observer.warn("the future check could not run: " + excuse->reason);
  return report;
}

}  // namespace grille::audit
