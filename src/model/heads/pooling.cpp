// Which states a head reads.

#include <algorithm>

#include "model/heads/head.h"
#include "offered/core/fail.h"

namespace grille {

void pool(Sequence& sequence, Pooling pooling) {
  if (sequence.tokens.empty()) fail("model: a sequence has no tokens to pool.");
  if (pooling == Pooling::first) sequence.outputs = {{0}};
  if (pooling == Pooling::last) sequence.outputs = {{std::ssize(sequence.tokens) - 1}};
  sequence.averages = pooling == Pooling::mean;
}

// Of nothing but pads, transformers reads the first.
void pool(Sequence& sequence, const ModelConfig& config) {
  pool(sequence, config.pooling);
  if (config.pooling != Pooling::last) return;
  int64_t& read = sequence.outputs->front();
  while (read > 0 && sequence.tokens[read] == config.skipped_pad) --read;
}

Value average_outputs(const Pass& pass, const Value& states) {
  if (std::ranges::none_of(pass.layout.spans, [](const auto& span) { return span.sequence->averages; }))
    return states;
  std::vector<RowRange> ranges;
  int64_t row = 0;
  for (const BatchLayout::Span& span : pass.layout.spans) {
    const int64_t step = span.sequence->averages ? span.outputs : 1;
    for (const int64_t end = row + span.outputs; row < end; row += step) ranges.push_back({row, row + step});
  }
  return mean_rows(pass.tape, states, std::move(ranges));
}

}  // namespace grille
