#pragma once

#include "mask/node.h"

namespace grille::masks {

/// Applies a rule that was bound to a sequence of its own to slots [begin, end) of a longer frame. With a
/// `budget` it is `cover`.
inline void select_shifted(Rule& inner, int64_t position, Run place, RunSpan within, Runs& scratch, Runs& out,
                           int64_t budget = INT64_MAX) {
  intersect(within, {&place, 1}, scratch);
  out.clear();
  if (scratch.empty()) return;
  for (Run& run : scratch) run = {run.begin - place.begin, run.end - place.begin};
  inner.cover({position - place.begin, position - place.begin}, budget, scratch, out);
  for (Run& run : out) run = {run.begin + place.begin, run.end + place.begin};
}

}  // namespace grille::masks
