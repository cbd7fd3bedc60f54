#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/mask.h"

namespace grille {

/// For each cut c from 0 to `length`: whether no row below c sees a key at or past c, in any head, on a
/// sequence of `length` tokens. The keys and values below such a cut can be cached or shared.
std::vector<bool> exact_cuts(const Mask& mask, int64_t length, int64_t heads = 1);

namespace masks {
class Rule;
}

/// How far rows look ahead, one at a time, on a sequence of `length` tokens.
class LookAhead {
 public:
  LookAhead(Mask mask, int64_t length, int64_t heads);

  /// One past the last key below `end` that the row sees in any head, or past the row, or `least` if that is
  /// more.
  int64_t reach(int64_t row, int64_t end, int64_t least = 0);

 private:
  Mask mask_;
  std::vector<std::shared_ptr<masks::Rule>> rules_;
};

struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// These take ranges that ascend and do not touch.
int64_t key_count(std::span<const KeyRange> ranges);
void append_keys(std::vector<KeyRange>& ranges, KeyRange later);
/// Those of the `held` keys that are from `position` on, or that a query from there on may see. It can tell
/// for windows, bands, chunks, prefixes, global tokens, documents and what they are joined into; under any
/// other mask it keeps all.
std::vector<KeyRange> keys_still_needed(const Mask& mask, int64_t position, std::span<const KeyRange> held);

struct Pair {
  int64_t query = 0;  // its position
  int64_t key = 0;
};

/// A visible pair whose key comes after its query, if there is one.
std::optional<Pair> find_later_key(const Mask& mask, const Extent& extent);

}  // namespace grille
