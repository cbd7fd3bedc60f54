#include "mask/positional.h"

#include "core/numbers.h"
#include "mask/key_order.h"

namespace grille::masks {

void PositionalRule::select(Query query, RunSpan within, Runs& out) {
  if (frame_.order == nullptr) {
    Emitter emitter{{within.front().begin, within.back().end}, within.size() == 1 ? out : positions_};
    emitter.out.clear();
    emit(query, emitter);
    if (within.size() > 1) intersect(positions_, within, out);
    return;
  }
  positions_.clear();
  Emitter emitter{{0, static_cast<int32_t>(frame_.keys)}, positions_};
  emit(query, emitter);
  const int64_t keys = key_count(positions_);
  const SlotIndex& index = frame_.order->by_position();
  if (keys == frame_.keys) {
    out.assign(within.begin(), within.end());
  } else if (index.stretches_in(within) * std::ssize(positions_) < keys) {
    index.select(positions_, within, out);
  } else {
    find_slots();
    intersect(slots_, within, out);
  }
}

// Looks up each key of `positions_`: a few are sorted, many go through a bitmap.
void PositionalRule::find_slots() {
  slots_.clear();
  const bool few = key_count(positions_) * 256 < frame_.keys;
  if (!few) words_.assign(divide_up(frame_.keys, 64), 0);
  for (const Run& run : positions_) {
    for (int32_t position = run.begin; position < run.end; ++position) {
      const int32_t slot = frame_.order->slot_of(position);
      if (few) {
        slots_.push_back({slot, slot + 1});
      } else {
        words_[slot / 64] |= uint64_t{1} << (slot % 64);
      }
    }
  }
  if (few) {
    normalise(slots_);
  } else {
    Emitter emitter{{0, static_cast<int32_t>(frame_.keys)}, slots_};
    emit_bits(words_, emitter);
  }
}

int64_t PositionalRule::cost() const {
  return frame_.order == nullptr ? runs_ : runs_ + frame_.order->by_position().stretches();
}

}  // namespace grille::masks
