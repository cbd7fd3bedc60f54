#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "audit/lab.h"

namespace grille::audit {
namespace {

/// How far one token moves the outputs.
class Effect {
 public:
  Effect(Lab& lab, const Input& base, int64_t token)
      : lab_(lab), other_(lab.changed(base, token, 1)), before_(lab.run(base)), after_(lab.run(other_)) {}

  const Input& other() const { return other_; }
  Difference on(int64_t output) const {
    return difference_of(output_at(before_, {0, output}), output_at(after_, {0, output}));
  }
  // Between the two lies an effect that fades, as in a recurrence or under ALiBi. A mask's edge is sharp.
  bool is_silent(int64_t output) const { return on(output).size <= lab_.limit(on(output).scale) / 16; }
  bool is_clear(int64_t output) const {
    const Difference difference = on(output);
    return difference.size >
           std::max(lab_.limit(difference.scale), 4 * lab_.description().epsilon * difference.scale);
  }

 private:
  const Lab& lab_;
  Input other_;
  Outputs before_;
  Outputs after_;
};

/// Of the tokens that an output should read, two neighbours: it reads only the one that is nearer to it.
struct Edge {
  int64_t output = 0;
  int64_t unread = 0;
  int64_t read = 0;
};

Edge find_edge(Lab& lab, const Input& base, const Positions& sources, int64_t output, int64_t unread) {
  std::vector<int64_t> way;
  for (int64_t token = unread; token != output; token += token < output ? 1 : -1) {
    if (sources[token]) way.push_back(token);
  }
  way.push_back(output);
  size_t silent = 0;
  for (size_t heard = way.size() - 1; heard - silent > 1;) {
    const size_t middle = (silent + heard) / 2;
    (Effect(lab, base, way[middle]).is_silent(output) ? silent : heard) = middle;
  }
  return {output, way[silent], way[silent + 1]};
}

// A top-k or a sharp softmax passes over other tokens in each input.
bool is_in_every_input(Lab& lab, const Input& base, Edge edge) {
  return std::ranges::all_of(std::array{1, 2, 3, 4, 5, 6}, [&](int64_t steps) {
    const Input input = lab.relabelled(base, steps);
    return Effect(lab, input, edge.unread).is_silent(edge.output) &&
           Effect(lab, input, edge.read).is_clear(edge.output);
  });
}

void report_edge(Lab& lab, const Reach& reach, const Input& base, Edge edge) {
  const Effect effect(lab, base, edge.unread);
  const Place output{0, edge.output};
  lab.add(
      {.check = "missing",
       .message = fmt::format(
           "Changing token {} does not move position {} at length {}, though the declared "
           "mask {}. Token {} does.",
           edge.unread, edge.output, base.length,
           reach.shown_to(edge.output)[edge.unread] ? "shows it" : "lets it through the layers", edge.read),
       .cause =
           edge.unread < edge.output
               ? "It reads less far back than declared: a window or a chunk is too short, or off by one."
               : "It reads less far ahead than declared: a prefix, or a block such as an image, is causal "
                 "inside or cut short.",
       .length = base.length,
       .output = output,
       .token = {0, edge.unread},
       .size = effect.on(edge.output).size,
       .reproduce = lab.subject().reproduce(base, effect.other(), {output, output})},
      {});
}

/// Every token of a short input. Of a long one, those farthest from its ends and its middle that reach them.
std::set<int64_t> tokens_to_change(const Lab& lab, const Reach& reach, int64_t length) {
  std::set<int64_t> tokens;
  for (int64_t token = 0; token < length && length <= 48 && !lab.is_lean(); ++token) tokens.insert(token);
  for (const int64_t output : {int64_t{0}, length / 2, length - 1}) {
    const Positions sources = reach.read_by(output);
    tokens.insert(std::ranges::find(sources, true) - sources.begin());
    tokens.insert(sources.rend() - std::find(sources.rbegin(), sources.rend(), true) - 1);
  }
  return tokens;
}

/// Whether it found a fault.
bool misses_at(Lab& lab, const std::vector<Mask>& masks, int64_t length) {
  const Reach reach({.masks = masks, .layers = std::ssize(masks)}, length);
  const Input base = lab.input(length);
  int fades = 0;
  for (const int64_t token : tokens_to_change(lab, reach, length)) {
    const Effect effect(lab, base, token);
    const Positions moved = reach.moved_by(reach.only(token));
    std::optional<int64_t> deaf;  // the nearest
    for (int64_t output = 0; output < length; ++output) {
      const bool is_nearer = !deaf || std::abs(output - token) < std::abs(*deaf - token);
      if (output != token && moved[output] && is_nearer && effect.is_silent(output)) deaf = output;
    }
    std::optional<Edge> edge;
    if (deaf && fades < 6) edge = find_edge(lab, base, reach.read_by(*deaf), *deaf, token);
    const bool failed = edge && is_in_every_input(lab, base, *edge);
    lab.count({.check = "missing", .what = "shown tokens changed", .passed = !failed}, length);
    if (failed) {
      report_edge(lab, reach, base, *edge);
      return true;
    }
    fades += deaf ? 1 : 0;
  }
  if (fades > 0)
    lab.skip("missing", fmt::format("the farthest tokens at length {}: their effect fades.", length));
  return false;
}

}  // namespace

void probe_missing(Lab& lab) {
  const Description& model = lab.description();
  const bool is_named = std::ranges::count(lab.options().checks, "missing") > 0;
  if (model.least_masks.empty() && !is_named) return lab.skip("missing", "no mask was declared.");
  if (!lab.has_token_outputs()) return lab.skip("missing", "it has no output for each token.");
  if (lab.is_stochastic()) return lab.skip("missing", "dropout hides tokens too.");
  if (lab.is_lean() && !lab.is_first_mode()) return;
  lab.attempt("missing", "shown tokens", [&] {
    for (const int64_t length : lab.is_first_mode() ? lab.lengths() : lab.few_lengths()) {
      if (misses_at(lab, model.least_masks.empty() ? model.masks : model.least_masks, length)) return;
    }
  });
}

}  // namespace grille::audit
