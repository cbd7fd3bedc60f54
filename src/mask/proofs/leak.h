#pragma once

#include <optional>
#include <vector>

#include "mask/proofs/flow.h"

namespace grille::masks {

/// A position has a leak when it reaches a token whose label is above its limit.
struct LeakQuestion {
  Labels tokens;
  Labels limits;  // INT32_MAX for a position that may reach anything
};

struct Leak {
  std::vector<bool> positions;
  std::vector<Hop> path;
};

/// In each layer the observed stream reads the content stream under `observed`, and the content stream
/// itself under `content`. With one stream they are the same.
std::optional<Leak> find_leak(const Layers& content, const Layers& observed, const LeakQuestion& question);

}  // namespace grille::masks
