#include <fmt/format.h>

#include <numeric>

#include "audit/lab.h"

namespace grille::audit {
namespace {

void probe_blanks(Lab& lab, int64_t length) {
  Input input = lab.input(length);
  for (int64_t position = 0; position < length; position += 3) input.blanks.push_back(position);
  Input other = input;
  for (const int64_t blank : input.blanks) other = lab.changed(std::move(other), blank, 1);
  if (const auto fault = lab.test(
          {"future", "tokens under [MASK] changed", input, other, matches_from({}, {}, length, false)})) {
    lab.find(*fault, "blanks",
             fmt::format("Changing token {}, which is replaced by [MASK], moves position {}",
                         fault->token.position, fault->difference.match.first.position),
             "The original token reaches the model.");
  }
}

/// Whether it found a fault.
bool probe_order(Lab& lab, const Input& input, int64_t token) {
  const Input other = lab.changed(input, token, 1);
  Experiment earlier{"future", "a target's own and later tokens changed", input, other};
  std::vector<int64_t> later;
  for (int64_t target = 0; target < input.length; ++target) {
    if (input.ranks[target] > input.ranks[token])
      later.push_back(target);
    else
      earlier.matches.push_back({{0, target}, {0, target}});
  }
  if (const auto fault = lab.test(earlier)) {
    lab.find(*fault, "order",
             fmt::format("Changing token {} moves the target at {}, whose rank is no higher,", token,
                         fault->difference.match.first.position),
             "The query stream starts from the token or sees its own rank, or a finite fill lets an empty "
             "row see everything.");
    return true;
  }
  // Under a mask of the model's own, a target may rightly miss some.
  if (!lab.description().targets_read_all || later.empty()) return false;
  const auto unmoved = std::ranges::find_if(later, [&](int64_t target) {
    return difference_of(lab.run(input), lab.run(other), matches_from({0, target}, {0, target}, 1, false))
               .size == 0;
  });
  lab.count({.check = "future",
             .what = "a target reads each token of lower rank",
             .passed = unmoved == later.end()},
            input.length);
  if (unmoved == later.end()) return false;
  lab.add({.check = "future",
           .message = fmt::format("The target at {} does not depend on token {}, whose rank is lower.",
                                  *unmoved, token),
           .cause = "A mask hides more than the order does, or the attention is saturated.",
           .length = input.length,
           .output = {0, *unmoved},
           .token = {0, token},
           .reproduce = lab.subject().reproduce(input, other, {{0, *unmoved}, {0, *unmoved}})},
          "unread");
  return true;
}

}  // namespace

void probe_targets(Lab& lab) {
  const Predicts predicts = lab.description().predicts;
  for (const int64_t length : lab.few_lengths()) {
    if (predicts == Predicts::masked) probe_blanks(lab, length);
    if (predicts != Predicts::permutation) continue;
    if (!lab.description().targets_read_all)
      lab.skip("future", "that a target reads each token of lower rank: the model's mask may hide some");
    Random random(lab.options().seed);
    for (const int64_t tied : {int64_t{0}, length / 2}) {
      Input input = lab.input(length);
      input.ranks.resize(length);
      std::iota(input.ranks.begin(), input.ranks.end(), 0);
      shuffle(input.ranks, random);
      for (int64_t& rank : input.ranks) rank = std::max(rank, tied);
      for (int64_t token = 0; token < length; token += length == lab.lengths()[0] ? 1 : length / 2 + 1) {
        if (probe_order(lab, input, token)) return;
      }
    }
  }
}

}  // namespace grille::audit
