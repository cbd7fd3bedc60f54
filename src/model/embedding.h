#pragma once

#include <vector>

#include "model/network.h"

namespace grille {

/// What each row of a stream stands for.
struct Rows {
  std::vector<int64_t> tokens;  // -1 for a prefix token
  std::vector<int64_t> positions;
  std::vector<int64_t> segments;
};

/// The states before the first layer, with the tokens looked up in `table`.
Value embed(Tape& tape, const Network& network, const Projection& table, const Rows& rows);

}  // namespace grille
