#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "audit/lab.h"
#include "audit/reach.h"

namespace grille::audit {
namespace {

constexpr int64_t longest_map = 48;

/// Changes `tokens`, and holds still every output that they cannot reach.
Experiment change_tokens(Lab& lab, const Reach& reach, const Input& base, const Positions& tokens) {
  Experiment experiment{"future", "hidden tokens changed", base, base};
  const Positions moved = reach.moved_by(tokens);
  for (int64_t position = 0; position < base.length; ++position) {
    if (tokens[position]) experiment.second = lab.changed(std::move(experiment.second), position, 1);
    if (!moved[position]) experiment.matches.push_back({{0, position}, {0, position}});
  }
  return experiment;
}

/// The outputs to hold still while all that is hidden from them changes. Under a causal mask each is the last
/// before a cut, and chunked kernels cut at powers of two.
std::set<int64_t> outputs_to_hold(const Lab& lab, int64_t length) {
  std::set<int64_t> outputs = {length - 1};
  const bool is_long = length > 256;
  const auto boundary = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length - 1)));
  outputs.insert(boundary - 1);
  if (lab.is_first_mode() || !is_long) outputs.insert((boundary + length - 2) / 2);
  // Output 0 is also the one that sees exactly a prefix.
  if (length <= longest_map || lab.is_first_mode()) outputs.insert(0);
  if (length <= longest_map || (lab.is_first_mode() && !is_long))
    outputs.insert(std::max<int64_t>(boundary / 4 - 1, 0));
  for (int64_t cut = 1; cut < length && lab.is_first_mode() && !lab.is_lean(); ++cut) {
    if (cut % (is_long ? 32 : 8) == 0 || cut % 50 == 0) outputs.insert(cut - 1);
  }
  if (lab.is_first_mode()) outputs.insert(std::max<int64_t>(boundary / 2 - 1, 0));
  if (lab.options().thorough) {
    for (int64_t cut = 1; cut < length; ++cut) {
      if (length <= 160 || cut % 64 <= 1 || cut % 64 == 63 || cut % 50 == 0) outputs.insert(cut - 1);
    }
  }
  return outputs;
}

struct Survey {
  DependencyMap map;
  std::optional<Fault> fault;
};

Survey survey(Lab& lab, const Reach& reach, const Input& base) {
  const int64_t length = base.length;
  Survey result{{.mode = lab.mode(), .length = length}};
  DependencyMap& map = result.map;
  map.sizes.resize(length * length);
  map.declared.resize(length * length);
  map.allowed.resize(length * length);
  for (int64_t token = 0; token < length; ++token) {
    Experiment experiment = change_tokens(lab, reach, base, reach.only(token));
    experiment.what = "each token changed alone";
    if (!experiment.matches.empty()) {
      std::optional<Fault> fault = lab.test(experiment);
      if (!result.fault) result.fault = std::move(fault);
    }
    const Outputs before = lab.run(base);
    const Outputs after = lab.run(experiment.second);
    const Positions moved = reach.moved_by(reach.only(token));
    const Positions shown = reach.shown_to(token);
    for (int64_t output = 0; output < length; ++output) {
      const Difference difference =
          difference_of(output_at(before, {0, output}), output_at(after, {0, output}));
      map.sizes[output * length + token] = static_cast<float>(difference.size);
      map.allowed[output * length + token] = moved[output];
      map.declared[token * length + output] = shown[output];
      map.limit = std::max(map.limit, lab.limit(difference.scale));
    }
  }
  return result;
}

/// Counts of the pairs in a map that tell its faults apart.
struct Leaks {
  int64_t leaked = 0;
  int64_t shown_used = 0;  // off the diagonal
  int64_t farthest = 0;    // ahead
};

Leaks leaks_in(const DependencyMap& map) {
  Leaks leaks;
  for (int64_t index = 0; index < map.length * map.length; ++index) {
    const int64_t output = index / map.length;
    const int64_t token = index % map.length;
    const bool moves = map.sizes[index] > map.limit;
    if (map.allowed[index] != 0) {
      leaks.shown_used += moves && output != token && output + 1 < map.length ? 1 : 0;
      continue;
    }
    if (!moves) continue;
    ++leaks.leaked;
    leaks.farthest = std::max(leaks.farthest, token - output);
  }
  return leaks;
}

std::string likely_cause(const Fault& fault, const Reach& reach, const DependencyMap* map,
                         bool shorter_passed) {
  const int64_t output = fault.difference.match.first.position;
  const Positions sources = reach.read_by(output);
  for (int64_t row = 0; row < fault.first.length; ++row) {
    if (sources[row] && reach.is_empty(row)) {
      return fmt::format(
          "Row {} sees nothing under the declared mask. A finite fill, such as -1e9, makes such a row "
          "average every key: zero it instead.",
          row);
    }
  }
  if (fault.token.position < output)
    return "It reads further back than the declared mask allows: a window that is too wide, or none.";
  if (shorter_passed)
    return "Shorter inputs do not leak. Look at chunk boundaries, and at code that only long inputs reach.";
  if (map != nullptr) {
    const Leaks leaks = leaks_in(*map);
    if (leaks.leaked > map->length && leaks.shown_used == 0)
      return "It reads only what the mask hides: the mask is inverted.";
    if (leaks.leaked > 0 && leaks.farthest < map->length / 2) {
      return fmt::format(
          "It reads at most {} ahead: a mask off by one, a centred convolution, or attention that is "
          "not causal inside its blocks.",
          leaks.farthest);
    }
  }
  return "Later tokens are not hidden. The mask may be missing, inverted, or 0s and 1s that are added to the "
         "scores; a mean or a normalisation runs over time; or a reshape mixes heads and time. If the model "
         "is meant to look ahead, declare "
         "its mask.";
}

void report_leak(Lab& lab, const Fault& fault, const std::string& cause) {
  lab.find(fault, fault.first.call,
           fmt::format("Changing token {} moves position {}, which the declared mask keeps it from,",
                       fault.token.position, fault.difference.match.first.position),
           cause);
}

std::optional<Fault> hold_outputs(Lab& lab, const Reach& reach, const Input& base,
                                  const std::set<int64_t>& outputs) {
  std::set<Positions> tried = {Positions(base.length)};
  for (const int64_t output : outputs) {
    Positions hidden = reach.read_by(output);
    hidden.flip();
    if (!tried.insert(hidden).second) continue;
    if (auto fault = lab.test(change_tokens(lab, reach, base, hidden))) return fault;
  }
  return std::nullopt;
}

bool leaks_at(Lab& lab, int64_t length, bool shorter_passed) {
  const Reach reach(lab.description(), length);
  const Input base = lab.input(length);
  std::optional<Fault> fault = hold_outputs(lab, reach, base, outputs_to_hold(lab, length));
  const DependencyMap* map = nullptr;
  if (length == lab.lengths()[0] && length <= longest_map &&
      (fault || lab.is_first_mode() || lab.options().thorough)) {
    Survey surveyed = survey(lab, reach, base);
    if (!fault) fault = std::move(surveyed.fault);
    if (fault || lab.is_first_mode()) map = &lab.report().maps.emplace_back(std::move(surveyed.map));
  }
  if (fault) report_leak(lab, *fault, likely_cause(*fault, reach, map, shorter_passed));
  return fault.has_value();
}

// Code such as `is_causal = mask is None` drops the causal mask as soon as any other is given.
void probe_with_call(Lab& lab, const Call& call) {
  const int64_t length = lab.lengths()[0];
  Input base = lab.input(length);
  base.call = call.name;
  if (call.check == "padding") {
    base.keep.assign(length, 1);
  } else {
    base.documents = {length};
  }
  if (const auto fault = hold_outputs(lab, Reach(lab.description(), length), base, {length / 2})) {
    report_leak(
        lab, *fault,
        fmt::format("It leaks only when called with {}, which may replace the mask instead of joining it.",
                    call.description));
  }
}

// A window that the layers carry past the longest input is no stricter than a causal mask.
void note_unreached_edge(Lab& lab) {
  const Description& model = lab.description();
  const int64_t length = lab.lengths().back();
  if (fixed_length(model) || std::ranges::count(Reach(model, length).read_by(length - 1), false) > 0) return;
  const auto hides_the_past = [](const Mask& mask) {
    return std::ranges::count(mask.to_dense({1, 1 << 17, 1, mask.heads().value_or(1)}).values, 0) > 0;
  };
  if (!std::ranges::all_of(model.masks, hides_the_past)) return;
  lab.skip("future", model.layers ? "how far back it reads: the layers reach past the longest length."
                                  : "how far back it reads, which needs the number of layers.");
}

}  // namespace

void probe_future(Lab& lab) {
  if (!lab.has_token_outputs()) return lab.skip("future", "it has no output for each token.");
  probe_targets(lab);
  const auto was_probed = [&] {
    return std::ranges::any_of(lab.report().probes, [&](const Probe& probe) {
      return probe.check == "future" && probe.mode == lab.mode();
    });
  };
  bool leaks = false;
  for (const int64_t length : lab.lengths()) {
    if (leaks) return;
    // In its later modes a large model gets one length beside the shortest: a long one, unless it drops out.
    const bool is_spared = lab.is_lean() && !lab.is_first_mode() && lab.options().lengths.empty() &&
                           length > lab.lengths()[0] &&
                           (lab.is_stochastic() ? length > 256 : length < lab.lengths().back());
    if (is_spared) continue;
    lab.attempt("future", fmt::format("length {}", length),
                [&] { leaks = leaks_at(lab, length, was_probed()); });
  }
  if (leaks) return;
  if (!was_probed()) return lab.skip("future", "the declared mask hides nothing at the lengths that ran.");
  note_unreached_edge(lab);
  if (lab.is_lean() && lab.is_stochastic()) return;
  for (const char* check : {"padding", "packing"}) {
    for (const Call& call : lab.calls(check))
      lab.attempt("future", "the call " + call.name, [&] { probe_with_call(lab, call); });
  }
}

}  // namespace grille::audit
