#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/difference.h"
#include "audit/noise.h"
#include "audit/reach.h"
#include "audit/runner.h"
#include "grille/audit/audit.h"

namespace grille::audit {

/// By one of the options' lists, which is empty for all.
bool is_chosen(const std::vector<std::string>& chosen, std::string_view name);

/// Two inputs, and outputs that must not tell them apart.
struct Experiment {
  std::string check;
  std::string what;  // its line in the report
  Input first;
  Input second;
  std::vector<Match> matches;
};

/// An experiment that failed. Where only tokens differed, `second` keeps as few changes as still show it.
struct Fault : Experiment {
  Difference difference;
  double noise = 0;
  Place token;
};

/// The findings of all modes. Those of one kind are one finding.
struct Record {
  Report report;
  std::vector<std::string> kinds;                                // of each finding
  std::map<std::pair<std::string, std::string>, bool> attempts;  // by check and what: whether any mode ran it
};

/// Runs experiments in one mode, judges them against its noise, and records them.
class Lab : public Runner {
 public:
  Lab(Subject& subject, const std::string& mode, const Options& options, std::vector<int64_t> lengths,
      Record& record);

  /// Measures the noise. Returns why nothing can be learned in this mode, if that is so.
  std::optional<std::string> prepare();

  const Options& options() const { return options_; }
  /// Ascending.
  const std::vector<int64_t>& lengths() const { return lengths_; }
  /// Those for the probes whose faults hardly depend on the length.
  std::vector<int64_t> few_lengths() const;
  bool is_lean() const { return description().is_large && !options_.thorough; }
  bool pads_on(std::string_view side) const { return options_.pad_side.empty() || options_.pad_side == side; }
  bool is_first_mode() const { return is_first_mode_; }
  bool is_stochastic() const { return stochastic_; }
  /// Whether runs of another length can be compared.
  bool can_resize() const { return !stochastic_ && !fixed_length(description()); }
  bool has_token_outputs() const { return has_token_outputs_; }
  /// The calls for `check` that the options leave.
  std::vector<Call> calls(std::string_view check) const;

  /// Whether an experiment under `call` failed in this mode. Its name starts with `what`.
  bool has_failed(std::string_view check, std::string_view call, std::string_view what = {}) const;

  double limit(double scale) const;
  std::optional<Fault> test(const Experiment& experiment);
  /// Adds a finding. `effect` is followed by " by <size>".
  void find(const Fault& fault, const std::string& kind, const std::string& effect, const std::string& cause,
            bool is_promised = true);
  void add(Finding finding, const std::string& kind);
  void count(Probe probe, int64_t length);
  void skip(const std::string& check, const std::string& reason);
  /// Runs `probe`. If the model refuses an input, `what` is listed as skipped.
  void attempt(const std::string& check, const std::string& what, const std::function<void()>& probe);
  Report& report() { return record_.report; }

 private:
  Difference measure(const Experiment& experiment);
  const Noise& noise_at(int64_t length);
  double row_rounding_at(int64_t length);
  void narrow(Fault& fault, double limit);
  std::string first_layer(const Fault& fault);

  const Options& options_;
  std::vector<int64_t> lengths_;
  Record& record_;
  bool is_first_mode_;
  bool stochastic_ = false;
  bool has_token_outputs_ = false;
  std::map<int64_t, Noise> noise_;
  std::map<int64_t, double> row_rounding_;  // at the lengths where a verdict needed it
};

// One for each check.
void probe_future(Lab& lab);
void probe_targets(Lab& lab);  // the part of `future` for masked and permutation models
void probe_padding(Lab& lab);
void probe_packing(Lab& lab);
void probe_cache(Lab& lab);
void probe_batch(Lab& lab);
void probe_nan(Lab& lab);
void probe_generate(Lab& lab);
void probe_missing(Lab& lab);

// What `cache` and `generate` share. Neither probes what an earlier finding already explains.
constexpr const char* single_steps = "a prompt, then single tokens";
constexpr const char* steps_after_pads = "left pads, then single tokens";
/// The model's own cache, as a call without a name, and then the others.
std::vector<Call> cache_calls(const Lab& lab);
bool is_promised_here(const Lab& lab, const Call& cache);
bool decodes_after_pads(Lab& lab, const Call& call);
bool sees_the_future(Lab& lab);

/// Whether a fault with pads on this side is an error, and no mere hazard.
bool promises_pads(const Call& call, bool left);
/// Whether pads on this side passed under the fullest call for them.
bool pads_are_safe(Lab& lab, bool left);
/// No call makes pads safe then: with `position_ids` they only pass for documents, while there is no cache.
bool says_mask_is_ignored(const Finding& finding);

std::string why_not_resized(const Lab& lab);

/// `input` with pads in place of `count` tokens from the index `first` on.
Input with_pads(const Lab& lab, Input input, const Call& call, int64_t first, int64_t count);

}  // namespace grille::audit
