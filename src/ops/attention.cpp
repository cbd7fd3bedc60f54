#include "grille/ops/attention.h"

#include <algorithm>

#include "offered/core/fail.h"
#include "ops/head_jobs.h"

namespace grille {
namespace {

ConstHeads heads_of(const Tensor& tensor, std::string_view name) {
  if (tensor.rank() != 4) {
    fail("attention: {} is {} but must be [batch, heads, length, dim].", name, to_string(tensor.shape()));
  }
  if (tensor.dtype() != DType::f32)
    fail("attention: {} holds {}. Call to_f32() first.", name, to_string(tensor.dtype()));
  const Shape& shape = tensor.shape();
  return ConstHeads::packed(tensor.floats().data(), shape[0], shape[1], shape[2], shape[3]);
}

}  // namespace

void attention(std::span<const AttentionProblem> problems) {
  std::vector<HeadJobs> each;
  std::vector<kernels::HeadJob> jobs;
  std::vector<kernels::HeadJob> few_queries;
  each.reserve(problems.size());
  jobs.reserve(problems.empty() ? 0 : problems.size() * problems[0].q.heads);
  for (const AttentionProblem& problem : problems) {
    for (const kernels::HeadJob& job : each.emplace_back(problem).jobs())
      (kernels::can_decode(job) ? few_queries : jobs).push_back(job);
    std::ranges::fill(problem.weights, 0.0F);
  }
  kernels::attend(jobs);
  kernels::decode(few_queries);
  for (const AttentionProblem& problem : problems) {
    for (size_t row = 0; row < problem.lse.size(); ++row) {
      problem.lse[row] =
          static_cast<float>(log_denominator({problem.saved[2 * row], problem.saved[2 * row + 1]}));
    }
  }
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
  problem.terms = &options.terms;
  problem.out = Heads::packed(out.floats().data(), batch, heads, queries, dim);
  attention({&problem, 1});
  return out;
}

}  // namespace grille
