#include "model/forward/stream.h"

#include "grille/core/random.h"

namespace grille {

Stream::Stream(Pass& own_pass, bool of_outputs) : pass(&own_pass), is_outputs(of_outputs) {
  const BatchLayout& layout = pass->layout;
  for (size_t sequence = 0; sequence < layout.spans.size(); ++sequence) {
    const BatchLayout::Span& span = layout.spans[sequence];
    const bool rotates_later = span.keys->applies_rope();
    for (int64_t index = 0; index < rows_of(span); ++index) {
      const int64_t row = is_outputs ? layout.output_rows[tokens.size()] : span.first_row + index;
      tokens.push_back(is_outputs ? 0 : layout.tokens[row]);
      positions.push_back(layout.positions[row]);
      segments.push_back(layout.segments[row]);
      rope_positions_.push_back(rotates_later ? 0 : layout.positions[row]);
      if (pass->dropout.rate > 0)
        draws_.push_back(
            fold_in(pass->dropout.seeds[sequence], 2 * (row - span.first_row) + (is_outputs ? 1 : 0)));
    }
  }
}

Stream Stream::outputs() const {
  Stream chosen(*pass, true);
  std::vector<RowRange> rows;
  for (const int64_t row : pass->layout.output_rows) {
    if (!draws_.empty()) chosen.draws_[rows.size()] = draws_[row];
    rows.push_back({row, row + 1});
  }
  chosen.x = mean_rows(pass->tape, x, std::move(rows));
  return chosen;
}

const Rotation& Stream::rotation(const std::vector<float>& frequencies) {
  return rotations_.try_emplace(frequencies, frequencies, rope_positions_).first->second;
}

void Stream::drop_out(const Value& rows) {
  if (pass->dropout.rate == 0) return;
  for (uint64_t& draw : draws_) draw = fold_in(draw, 0);
  grille::drop_out(pass->tape, rows, pass->dropout.rate, draws_);
}

void Stream::show(int64_t layer) const {
  int64_t first = 0;
  for (const BatchLayout::Span& span : pass->layout.spans) {
    const int64_t skipped = is_outputs ? 0 : span.prefix_rows;
    if (span.sequence->on_layer)
      span.sequence->on_layer(layer, x->value.view.slice_rows(first + skipped, rows_of(span) - skipped));
    first += rows_of(span);
  }
}

}  // namespace grille
