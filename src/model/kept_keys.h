#pragma once

#include <vector>

#include "model/batch_layout.h"
#include "model/network.h"

/// Keys and values that outlast a pass: a cache's, or a memory's.
namespace grille {

/// Positions in a cache change as it drops tokens, so under RoPE its keys are stored unturned.
bool turns_in_cache(const Network& network, const KvCache* cache);

struct FreshRows {
  Matrix queries;
  ConstMatrix keys;
  ConstMatrix values;
};

/// Adds a sequence's rows to its cache, and points `span` at all that this holds. The result must outlive the
/// attention.
Buffer attend_to_cache(Tape& tape, const Network& network, KvCache& cache, int64_t layer,
                       const FreshRows& rows, AttentionSpan& span);

/// `x` with each sequence's memory for this layer before its rows. The memory then takes in those rows.
Value with_memory(Tape& tape, const BatchLayout& layout, int64_t layer, const Value& x);

}  // namespace grille
