#include "offered/mask/runs.h"

#include <bit>
#include <cstring>

#include "offered/core/numbers.h"

namespace grille::masks {
namespace {

RunSpan ending_after(RunSpan runs, int32_t key) {
  return {std::ranges::partition_point(runs, [&](const Run& run) { return run.end <= key; }), runs.end()};
}

}  // namespace

void Emitter::add(RunSpan runs) {
  for (const Run& run : ending_after(runs, bounds.begin)) {
    if (run.begin >= bounds.end) break;
    add(run.begin, run.end);
  }
}

void intersect(RunSpan left, RunSpan right, Runs& out) {
  out.clear();
  if (left.empty() || right.empty()) return;
  // A window against a long list of runs must not walk the list from its start.
  left = ending_after(left, right.front().begin);
  if (!left.empty()) right = ending_after(right, left.front().begin);
  auto one = left.begin();
  auto other = right.begin();
  while (one != left.end() && other != right.end()) {
    append(out, std::max(one->begin, other->begin), std::min(one->end, other->end));
    ++(one->end < other->end ? one : other);
  }
}

void unite(RunSpan left, RunSpan right, Runs& out) {
  out.clear();
  auto one = left.begin();
  auto other = right.begin();
  while (one != left.end() || other != right.end()) {
    const bool take_one = other == right.end() || (one != left.end() && one->begin < other->begin);
    const Run run = take_one ? *one++ : *other++;
    append(out, run.begin, run.end);
  }
}

void subtract(RunSpan left, RunSpan right, Runs& out) {
  out.clear();
  auto hole = right.begin();
  for (const Run& run : left) {
    int32_t from = run.begin;
    for (; hole != right.end() && hole->begin < run.end; ++hole) {
      append(out, from, hole->begin);
      from = std::max(from, hole->end);
      if (hole->end > run.end) break;
    }
    append(out, from, run.end);
  }
}

void normalise(Runs& runs) {
  std::ranges::sort(runs, {}, &Run::begin);
  size_t kept = 0;
  for (const Run run : runs) {
    if (kept > 0 && runs[kept - 1].end == run.begin) {
      runs[kept - 1].end = run.end;
    } else {
      runs[kept++] = run;
    }
  }
  runs.resize(kept);
}

void emit_bits(std::span<const uint64_t> words, Emitter& emitter) {
  for (int64_t index = emitter.bounds.begin / 64; index * 64 < emitter.bounds.end; ++index) {
    for (uint64_t word = words[index]; word != 0;) {
      // Adding the lowest set bit clears its run and sets the bit after it.
      const uint64_t carried = word + (word & -word);
      emitter.add(index * 64 + std::countr_zero(word), index * 64 + std::countr_zero(carried));
      word &= carried;
    }
  }
}

void pack_bits(std::span<const uint8_t> flags, uint64_t* words) {
  std::fill_n(words, divide_up(std::ssize(flags), 64), 0);
  size_t key = 0;
  for (; std::endian::native == std::endian::little && key + 8 <= flags.size(); key += 8) {
    constexpr uint64_t low_bits = 0x7f7f7f7f7f7f7f7fU;
    uint64_t eight = 0;
    std::memcpy(&eight, &flags[key], 8);
    // The sum sets the top bit of each byte that is not 0, and the product gathers those in the top byte.
    const uint64_t tops = (((eight & low_bits) + low_bits) | eight) & ~low_bits;
    words[key / 64] |= (tops * 0x0002040810204081U >> 56) << (key % 64);
  }
  for (; key < flags.size(); ++key) words[key / 64] |= uint64_t{flags[key] != 0} << (key % 64);
}

int64_t key_count(RunSpan runs) {
  int64_t count = 0;
  for (const Run& run : runs) count += run.end - run.begin;
  return count;
}

}  // namespace grille::masks
