#include "model/kept_keys.h"

#include <algorithm>

#include "ops/row_blocks.h"

namespace grille {
namespace {

ConstHeads append_to(Heads cached, ConstMatrix rows) {
  const ConstHeads fresh = ConstHeads::side_by_side(rows, cached.heads);
  for (int64_t head = 0; head < fresh.heads; ++head) {
    for (int64_t row = 0; row < fresh.length; ++row)
      std::copy_n(fresh.head(0, head).row(row), fresh.dim,
                  cached.head(0, head).row(cached.length - fresh.length + row));
  }
  return cached;
}

}  // namespace

bool turns_in_cache(const Network& network, const KvCache* cache) {
  return network.positions == PositionKind::rope && cache != nullptr &&
         cache->counting() == CountPositions::in_cache;
}

Buffer attend_to_cache(Tape& tape, const Network& network, KvCache& cache, int64_t layer,
                       const FreshRows& rows, AttentionSpan& span) {
  span.keys = append_to(cache.keys(layer), rows.keys);
  span.values = append_to(cache.values(layer), rows.values);
  if (network.layers[layer].attention.reads_positions())
    span.positions.assign(cache.positions(layer).begin(), cache.positions(layer).end());
  if (!turns_in_cache(network, &cache)) return {};

  const Rotation& rotation = cache.rotation(network.rope_frequencies, span.keys.length);
  for (int64_t row = 0; row < rows.queries.rows; ++row)
    rotation.part(span.plan->extent().position_of(0, row), 1).apply(rows.queries.slice_rows(row, 1));
  Buffer turned = tape.buffer(span.keys.length, rows.keys.columns);
  for (int64_t head = 0; head < span.keys.heads; ++head)
    copy_rows(turned.view.slice_columns(head * span.keys.dim, span.keys.dim), span.keys.head(0, head));
  rotation.part(0, span.keys.length).apply(turned.view);
  span.keys = ConstHeads::side_by_side(turned.view, span.keys.heads);
  return turned;
}

Value with_memory(Tape& tape, const BatchLayout& layout, int64_t layer, const Value& x) {
  if (std::ranges::none_of(layout.spans, [](const auto& span) { return span.sequence->memory != nullptr; }))
    return x;
  std::vector<RowRange> ranges;
  for (const BatchLayout::Span& span : layout.spans) {
    ranges.resize(ranges.size() + span.memory_rows);
    for (int64_t row = span.first_row; row < span.first_row + span.rows; ++row)
      ranges.push_back({row, row + 1});
  }
  // The rows that no range fills are constants, so no gradient goes into the memory.
  Value joined = mean_rows(tape, x, std::move(ranges));
  int64_t first = 0;
  for (const BatchLayout::Span& span : layout.spans) {
    const Matrix own = joined->value.view.slice_rows(first, span.memory_rows + span.rows);
    first += own.rows;
    Memory* memory = span.sequence->memory;
    if (memory == nullptr) continue;
    if (std::ssize(memory->layers) == layer) memory->layers.push_back(Tensor::empty({0, own.columns}));
    copy_rows(own.slice_rows(0, span.memory_rows), matrix_of(memory->layers[layer]));
    const int64_t kept = std::min(own.rows, memory->most_tokens);
    memory->layers[layer] = Tensor::empty({kept, own.columns});
    copy_rows(matrix_of(memory->layers[layer]), own.slice_rows(own.rows - kept, kept));
  }
  return joined;
}

}  // namespace grille
