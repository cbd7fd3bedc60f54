#include "mask/kinds/positional.h"

#include "mask/planner/key_order.h"
#include "offered/core/numbers.h"

namespace grille::masks {

void PositionalRule::select(Query query, RunSpan within, Runs& out) {
  if (frame_.order == nullptr) return select_positions(query, within, out);
  if (runs_ > 4 && runs_ > 2 * key_count(within)) {
    renumber(within, frame_.order->position_at(), renumbered_);
    select_positions(query, renumbered_, positions_);
  } else {
    emit_within(query, all_keys(), positions_);
  }
  const int64_t keys = key_count(positions_);
  if (keys == frame_.keys) return out.assign(within.begin(), within.end());
  keep_nearby(within, scratch_);
  if (scratch_.empty()) return out.clear();
  const SlotIndex& index = frame_.order->by_position();
  if (index.stretches_in(scratch_) * std::ssize(positions_) < keys) {
    index.select(positions_, scratch_, out);
  } else {
    renumber(positions_, frame_.order->slot_of(), renumbered_);
    intersect(renumbered_, scratch_, out);
  }
}

// `select`, as if no key had moved.
void PositionalRule::select_positions(Query query, RunSpan within, Runs& out) {
  if (within.size() == 1) return emit_within(query, within[0], out);
  if (runs_ <= 32 * std::ssize(within)) {
    emit_within(query, {within.front().begin, within.back().end}, scratch_);
    return intersect(scratch_, within, out);
  }
  // Most of its runs may lie in the gaps, as a stride's do between a prefix and a window.
  out.clear();
  for (const Run& run : within) {
    emit_within(query, run, scratch_);
    out.insert(out.end(), scratch_.begin(), scratch_.end());
  }
}

void PositionalRule::narrow(Query query, int64_t budget, RunSpan within, Runs& out) {
  positions_.clear();
  Emitter emitter{all_keys(), positions_};
  emit_cover(query, std::min(budget, key_count(within)), emitter);  // more steps than keys would save none
  if (frame_.order == nullptr) return intersect(positions_, within, out);
  keep_nearby(within, out);
}

void PositionalRule::emit_cover(Query query, int64_t budget, Emitter& emitter) {
  runs_ <= budget ? emit(query, emitter) : emitter.add(0, most_tokens);
}

// The slots of `within` where the keys of `positions_` can lie.
void PositionalRule::keep_nearby(RunSpan within, Runs& out) const {
  if (positions_.empty()) return out.clear();
  const Run around = frame_.order->slots_around({positions_.front().begin, positions_.back().end});
  intersect(within, {&around, 1}, out);
}

// Looks up each key in a permutation: a few are sorted, many go through a bitmap.
void PositionalRule::renumber(RunSpan keys, std::span<const int32_t> numbers, Runs& out) {
  out.clear();
  const bool few = key_count(keys) * 256 < frame_.keys;
  if (!few) words_.assign(divide_up(frame_.keys, 64), 0);
  for (const Run& run : keys) {
    for (const int32_t number : numbers.subspan(run.begin, run.end - run.begin)) {
      if (few) {
        out.push_back({number, number + 1});
      } else {
        words_[number / 64] |= uint64_t{1} << (number % 64);
      }
    }
  }
  if (few) {
    normalise(out);
  } else {
    Emitter emitter{all_keys(), out};
    emit_bits(words_, emitter);
  }
}

int64_t PositionalRule::cost() const {
  return frame_.order == nullptr ? runs_ : runs_ + frame_.order->by_position().stretches();
}

}  // namespace grille::masks
