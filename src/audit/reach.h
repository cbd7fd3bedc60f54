#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "grille/audit/subject.h"
#include "offered/mask/runs.h"

namespace grille::audit {

using Positions = std::vector<bool>;

/// What the declared masks let through on one length, residual paths included.
class Reach {
 public:
  Reach(const Description& description, int64_t length);

  /// The outputs that may move when these tokens change.
  Positions moved_by(Positions tokens) const;
  /// The tokens that may move this output.
  Positions read_by(int64_t output) const;
  /// The keys that some head of some layer shows to this row.
  Positions shown_to(int64_t row) const;
  /// Whether some head of some layer shows it nothing.
  bool is_empty(int64_t row) const { return empty_[row]; }
  Positions only(int64_t position) const;

 private:
  using Rows = std::vector<masks::Runs>;
  template <class Step>
  Positions through_layers(Positions set, bool backward, Step step) const;

  std::vector<Rows> masks_;  // each with its heads united
  std::optional<int64_t> layers_;
  Positions empty_;
};

/// The length that the declared masks' data is for.
std::optional<int64_t> fixed_length(const Description& description);

/// The cuts at which a cache is exact under the declared masks.
std::vector<bool> declared_cuts(const Description& description, int64_t length);

}  // namespace grille::audit
