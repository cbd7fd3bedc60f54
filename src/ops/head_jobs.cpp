#include "ops/head_jobs.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "offered/core/fail.h"
#include "offered/kernels/dropout.h"

namespace grille {
namespace {

void check_problem(const AttentionProblem& problem) {
  const ConstHeads& q = problem.q;
  check_inputs(q, problem.k, problem.v);
  const Heads& out = problem.out;
  if (out.batch != q.batch || out.heads != q.heads || out.length != q.length || out.dim != problem.v.dim) {
    fail("attention: out is {} but q is {} and v is {}.", shape_of(out), shape_of(q), shape_of(problem.v));
  }
  if (problem.plan == nullptr) fail("attention: the problem has no plan.");
  const Plan& plan = *problem.plan;
  if (plan.batch() != q.batch || plan.heads() != q.heads || plan.queries() != q.length ||
      plan.keys() != problem.shared_k.length + problem.k.length) {
    fail("attention: the plan is for {} but q is {} and k has {} keys. Plan the mask for this input.",
         to_string({plan.batch(), plan.heads(), plan.queries(), plan.keys()}), shape_of(q), problem.k.length);
  }
  if (problem.shared_k.length > 0 || problem.shared_v.length > 0) {
    check_inputs(q, problem.shared_k, problem.shared_v);
    if (problem.shared_k.heads != problem.k.heads || problem.shared_v.dim != problem.v.dim)
      fail("attention: v is {} but shared_v is {}.", shape_of(problem.v), shape_of(problem.shared_v));
  }
  const int64_t rows = q.batch * q.heads * q.length;
  check_optional_size("saved", problem.saved.size(), 2 * rows);
  check_optional_size("lse", problem.lse.size(), rows);
  check_optional_size("weights", problem.weights.size(), rows * problem.k.length);
  if (!problem.lse.empty() && problem.saved.empty()) fail("attention: lse needs saved too.");
  if (problem.precision == Precision::int8 || problem.key_type == DType::f16)
    fail("attention: its precision and its key_type are f32 or bf16.");
  if (problem.scale && !std::isfinite(*problem.scale)) fail("attention: scale is {}.", *problem.scale);
}

std::span<const float> table_row(ConstMatrix table, int64_t head) {
  if (table.data == nullptr) return {};
  return {table.row(head), static_cast<size_t>(table.columns)};
}

kernels::HeadTerms head_terms(const ScoreTerms& terms, const TokenTerms& tokens, const Plan& plan,
                              int64_t row, int64_t head) {
  kernels::HeadTerms own{.softcap = terms.softcap.value_or(0),
                         .alibi = terms.alibi.empty() ? 0 : terms.alibi[head],
                         .relative_bias = table_row(terms.relative_bias, head),
                         .relative_gain = table_row(terms.relative_gain, head),
                         .drop_below = kernels::drop_threshold(terms.dropout),
                         .keep_scale = static_cast<float>(1 / (1 - terms.dropout)),
                         .dropout_stream = fold_in(terms.seed, row * plan.heads() + head)};
  if (!tokens.query_positions.empty()) {
    own.query_positions = tokens.query_positions.data() + row * plan.queries();
    own.key_positions = tokens.key_positions.data() + row * plan.keys();
  }
  const StridedOf<const float>& bias = terms.bias;
  if (bias.data != nullptr)
    own.bias = {bias.data + row * bias.step(0) + head * bias.step(1), bias.step(2), bias.step(3)};
  return own;
}

}  // namespace

HeadJobs::HeadJobs(const AttentionProblem& problem) {
  check_problem(problem);
  const Plan& plan = *problem.plan;
  if (problem.terms != nullptr) tokens_.emplace(*problem.terms, plan.mask(), plan.extent());
  const int64_t group = problem.q.heads / problem.k.heads;
  const float scale = problem.scale.value_or(1 / std::sqrt(static_cast<float>(problem.q.dim)));
  for (int64_t row = 0; row < plan.batch(); ++row) {
    for (int64_t head = 0; head < plan.heads(); ++head) {
      kernels::HeadJob job{
          .pattern = &plan.pattern(row, head),
          .q = problem.q.head(row, head),
          .k = problem.k.head(row, head / group),
          .v = problem.v.head(row, head / group),
          .out = problem.out.head(row, head),
          .scale = scale,
          .shared_k = problem.shared_k.head(row, head / group),
          .shared_v = problem.shared_v.head(row, head / group),
          .key_type = problem.key_type,
          .in_bf16 = problem.precision == Precision::bf16 && problem.q.length >= Pattern::tile_rows};
      const int64_t first = (row * plan.heads() + head) * plan.queries();
      if (tokens_) job.terms = head_terms(*problem.terms, *tokens_, plan, row, head);
      if (tokens_ && !tokens_->log_z.empty()) job.log_z = &tokens_->log_z[first];
      if (!problem.saved.empty())
        job.totals = reinterpret_cast<kernels::RowTotal*>(problem.saved.data()) + first;
      if (!problem.weights.empty()) job.weights = &problem.weights[first * plan.keys()];
      if ((job.shared_k.rows > 0 || job.key_type != DType::f32) &&
          (job.q.rows > 1 || !kernels::can_decode(job)))
        fail("attention: {} keys need a single query, and no softcap, bias, dropout or more outputs.",
             job.shared_k.rows > 0 ? "shared" : "bf16");
      jobs_.push_back(job);
    }
  }
}

std::string shape_of(ConstHeads x) {
  return to_string({x.batch, x.heads, x.length, x.dim});
}

void check_inputs(ConstHeads q, ConstHeads k, ConstHeads v) {
  if (k.batch != q.batch || k.dim != q.dim) {
    fail("attention: q is {} but k is {}. They need the same batch and dim.", shape_of(q), shape_of(k));
  }
  if (v.batch != k.batch || v.heads != k.heads || v.length != k.length) {
    fail("attention: k is {} but v is {}. They need the same batch, heads and length.", shape_of(k),
         shape_of(v));
  }
  if (k.heads < 1 || q.heads % k.heads != 0) {
    fail("attention: q has {} heads and k has {}. The first must be a multiple of the second.", q.heads,
         k.heads);
  }
  for (const int64_t dim : {q.dim, v.dim}) {
    if (dim < 1 || dim > kernels::most_head_dim) {
      fail("attention: a head's dim must be from 1 to {}, not {}.", kernels::most_head_dim, dim);
    }
  }
}

void check_optional_size(std::string_view name, size_t given, int64_t expected) {
  if (given != 0 && std::cmp_not_equal(given, expected))
    fail("attention: {} has room for {} numbers but needs {}.", name, given, expected);
}

double log_denominator(kernels::RowTotal row) {
  return row.largest * std::numbers::ln2 + std::log(static_cast<double>(row.total));
}

}  // namespace grille
