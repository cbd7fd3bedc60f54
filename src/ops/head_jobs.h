#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/ops/attention.h"
#include "offered/kernels/attention.h"

namespace grille {

/// A checked problem, cut into one job for each batch row and head.
class HeadJobs {
 public:
  explicit HeadJobs(const AttentionProblem& problem);
  HeadJobs(HeadJobs&&) = default;  // the jobs point into `tokens_`

  const std::vector<kernels::HeadJob>& jobs() const { return jobs_; }

 private:
  std::optional<TokenTerms> tokens_;
  std::vector<kernels::HeadJob> jobs_;
};

std::string shape_of(ConstHeads x);
void check_inputs(ConstHeads q, ConstHeads k, ConstHeads v);
/// Throws unless an output is absent or has the right size.
void check_optional_size(std::string_view name, size_t given, int64_t expected);

/// The natural log of a row's denominator.
double log_denominator(kernels::RowTotal row);

}  // namespace grille
