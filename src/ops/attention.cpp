#include "grille/ops/attention.h"

#include <cmath>

#include "core/fail.h"
#include "kernels/attention.h"

namespace grille {
namespace {

std::string shape_of(ConstHeads x) {
  return to_string({x.batch, x.heads, x.length, x.dim});
}

ConstHeads heads_of(const Tensor& tensor, std::string_view name) {
  if (tensor.rank() != 4) {
    fail("attention: {} is {} but must be [batch, heads, length, dim].", name, to_string(tensor.shape()));
  }
  if (tensor.dtype() != DType::f32)
    fail("attention: {} holds {}. Call to_f32() first.", name, to_string(tensor.dtype()));
  const Shape& shape = tensor.shape();
  return {tensor.floats().data(), shape[0], shape[1], shape[2], shape[3], shape[1] * shape[2] * shape[3],
          shape[2] * shape[3],    shape[3]};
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

void check(const AttentionProblem& problem) {
  const ConstHeads& q = problem.q;
  check_inputs(q, problem.k, problem.v);
  const Heads& out = problem.out;
  if (out.batch != q.batch || out.heads != q.heads || out.length != q.length || out.dim != problem.v.dim) {
    fail("attention: out is {} but q is {} and v is {}.", shape_of(out), shape_of(q), shape_of(problem.v));
  }
  if (problem.plan == nullptr) fail("attention: the problem has no plan.");
  const Plan& plan = *problem.plan;
  if (plan.batch() != q.batch || plan.heads() != q.heads || plan.queries() != q.length ||
      plan.keys() != problem.k.length) {
    fail("attention: the plan is for {} but q is {} and k has {} keys. Plan the mask for this input.",
         to_string({plan.batch(), plan.heads(), plan.queries(), plan.keys()}), shape_of(q), problem.k.length);
  }
  if (problem.scale && !std::isfinite(*problem.scale)) fail("attention: scale is {}.", *problem.scale);
}

}  // namespace

void attention(std::span<const AttentionProblem> problems) {
  std::vector<kernels::HeadJob> jobs;
  for (const AttentionProblem& problem : problems) {
    check(problem);
    const int64_t group = problem.q.heads / problem.k.heads;
    const float scale = problem.scale.value_or(1 / std::sqrt(static_cast<float>(problem.q.dim)));
    for (int64_t row = 0; row < problem.q.batch; ++row) {
      for (int64_t head = 0; head < problem.q.heads; ++head) {
        jobs.push_back({.pattern = &problem.plan->pattern(row, head),
                        .q = problem.q.head(row, head),
                        .k = problem.k.head(row, head / group),
                        .v = problem.v.head(row, head / group),
                        .out = problem.out.head(row, head),
                        .scale = scale});
      }
    }
  }
  kernels::attend(jobs);
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const Mask& mask,
                 const AttentionOptions& options) {
  AttentionProblem problem{
      .q = heads_of(q, "q"), .k = heads_of(k, "k"), .v = heads_of(v, "v"), .scale = options.scale};
  check_inputs(problem.q, problem.k, problem.v);
  const int64_t batch = problem.q.batch;
  const int64_t heads = problem.q.heads;
  const int64_t queries = problem.q.length;
  const int64_t dim = problem.v.dim;
  const Plan plan(mask, {queries, problem.k.length, batch, heads, options.q_offset, options.q_index});
  Tensor out = Tensor::empty({batch, heads, queries, dim});
  problem.plan = &plan;
  problem.out = {out.floats().data(), batch, heads, queries, dim, heads * queries * dim, queries * dim, dim};
  attention({&problem, 1});
  return out;
}

}  // namespace grille
