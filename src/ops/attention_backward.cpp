#include <algorithm>
#include <cmath>
#include <map>

#include "grille/core/threads.h"
#include "offered/core/fail.h"
#include "offered/kernels/rowwise.h"
#include "ops/head_jobs.h"

namespace grille {
namespace {

void check_like(std::string_view name, ConstHeads gradient, ConstHeads value) {
  if (gradient.batch != value.batch || gradient.heads != value.heads || gradient.length != value.length ||
      gradient.dim != value.dim) {
    fail("attention: the gradient of {} is {} but must be {}.", name, shape_of(gradient), shape_of(value));
  }
}

class Backward {
 public:
  Backward(const AttentionProblem& problem, const AttentionGradients& gradients)
      : problem_(problem),
        gradients_(gradients),
        terms_(problem.terms != nullptr ? *problem.terms : no_terms),
        jobs_(problem),
        heads_(problem.q.heads),
        queries_(problem.q.length),
        planes_(problem.q.batch * heads_) {
    check();
    int64_t stride = 1;
    d_bias_ = {gradients.bias.data(), terms_.bias.shape};
    for (int axis = 3; axis >= 0; --axis) stride = (d_bias_.strides[axis] = stride) * d_bias_.shape[axis];
    std::ranges::fill(gradients.bias, 0.0F);
    d_relative_bias_.resize(problem.q.batch * gradients.relative_bias.size());
    d_relative_gain_.resize(problem.q.batch * gradients.relative_gain.size());
  }

  void run() {
    find_deltas();
    std::vector<kernels::HeadGradient> heads;
    heads.reserve(planes_);
    for (int64_t plane = 0; plane < planes_; ++plane) heads.push_back(head_gradient(plane));
    const int64_t group = heads_ / problem_.k.heads;
    if (group > 0 && groups_share_their_order(group)) {
      run_groups(heads, group, gradients_.k, gradients_.v);
    } else {
      run_heads_apart(heads, group);
    }
    sum_over_batch(d_relative_bias_, gradients_.relative_bias);
    sum_over_batch(d_relative_gain_, gradients_.relative_gain);
    if (!gradients_.sinks.empty()) find_d_sinks();
    if (!gradients_.bias.empty() && d_bias_.shape[3] == 1) find_d_row_bias();
  }

 private:
  void check() const {
    if (problem_.saved.empty() && planes_ * queries_ > 0)
      fail("attention: the backward pass needs what the forward pass saved.");
    check_like("out", gradients_.out, problem_.out);
    check_like("q", gradients_.q, problem_.q);
    check_like("k", gradients_.k, problem_.k);
    check_like("v", gradients_.v, problem_.v);
    const auto& shape = terms_.bias.shape;
    check_optional_size("the gradient of lse", gradients_.lse.size(), planes_ * queries_);
    check_optional_size("the gradient of bias", gradients_.bias.size(),
                        shape[0] * shape[1] * shape[2] * shape[3]);
    check_optional_size("the gradient of relative_bias", gradients_.relative_bias.size(),
                        heads_ * terms_.relative_bias.columns);
    check_optional_size("the gradient of relative_gain", gradients_.relative_gain.size(),
                        heads_ * terms_.relative_gain.columns);
    check_optional_size("the gradient of sinks", gradients_.sinks.size(), std::ssize(terms_.sinks));
  }

  float d_lse(int64_t row) const { return gradients_.lse.empty() ? 0 : gradients_.lse[row]; }

  // A row that sees nothing has an output of exactly 0, whose gradient must not matter even if it is NaN.
  void find_deltas() {
    deltas_.resize(planes_ * queries_);
    parallel_ranges(planes_ * queries_, 128, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t plane = row / queries_;
        const auto own = [&](auto tensor) {
          return std::span(tensor.head(plane / heads_, plane % heads_).row(row % queries_), tensor.dim);
        };
        const std::span<const float> out = own(problem_.out);
        const float product = kernels::dot(out, own(gradients_.out));
        deltas_[row] = (std::isnan(product) && kernels::dot(out, out) == 0 ? 0 : product) - d_lse(row);
        std::ranges::fill(own(gradients_.q), 0.0F);
      }
    });
  }

  kernels::HeadGradient head_gradient(int64_t plane) {
    const int64_t row = plane / heads_;
    const int64_t head = plane % heads_;
    kernels::HeadGradient own{.forward = jobs_.jobs()[plane],
                              .d_out = gradients_.out.head(row, head),
                              .delta = deltas_.data() + plane * queries_,
                              .d_q = gradients_.q.head(row, head)};
    if (has_d_pair_bias())
      own.d_bias = {d_bias_.data + row * d_bias_.step(0) + head * d_bias_.step(1), d_bias_.step(2), 1};
    if (!d_relative_bias_.empty())
      own.d_relative_bias = &d_relative_bias_[plane * terms_.relative_bias.columns];
    if (!d_relative_gain_.empty())
      own.d_relative_gain = &d_relative_gain_[plane * terms_.relative_gain.columns];
    return own;
  }

  bool has_d_pair_bias() const { return !gradients_.bias.empty() && d_bias_.shape[3] > 1; }

  bool groups_share_their_order(int64_t group) const {
    for (int64_t plane = 0; plane < planes_; ++plane) {
      const Pattern* own = jobs_.jobs()[plane].pattern;
      const Pattern* first = jobs_.jobs()[plane / group * group].pattern;
      if (own != first && own->key_at != first->key_at) return false;
    }
    return true;
  }

  // Groups that add to the same part of a broadcast bias go in separate waves.
  void run_groups(std::span<const kernels::HeadGradient> heads, int64_t group, Heads d_k, Heads d_v) const {
    std::vector<std::vector<kernels::GroupGradient>> waves;
    std::map<const float*, size_t> users;
    for (int64_t plane = 0; plane < planes_; plane += group) {
      const size_t wave = has_d_pair_bias() ? users[heads[plane].d_bias.data]++ : 0;
      if (wave == waves.size()) waves.emplace_back();
      const int64_t row = plane / heads_;
      const int64_t own = plane % heads_ / group;
      waves[wave].push_back({heads.subspan(plane, group), d_k.head(row, own), d_v.head(row, own)});
    }
    for (const auto& wave : waves) kernels::attend_backward(wave);
  }

  // Heads that sort their keys differently cannot share blocks of them, so each gets gradients of its own.
  void run_heads_apart(std::span<const kernels::HeadGradient> heads, int64_t group) const {
    const int64_t keys = problem_.k.length;
    const int64_t dim = problem_.k.dim + problem_.v.dim;
    Tensor storage = Tensor::empty({planes_, keys, dim});
    Heads d_k = Heads::packed(storage.floats().data(), problem_.q.batch, heads_, keys, dim);
    d_k.dim = problem_.k.dim;
    Heads d_v = d_k;
    d_v.data += d_k.dim;
    d_v.dim = problem_.v.dim;
    run_groups(heads, 1, d_k, d_v);
    parallel_for(problem_.k.batch * problem_.k.heads, [&](int64_t index) {
      const int64_t row = index / problem_.k.heads;
      const int64_t own = index % problem_.k.heads;
      const int64_t first = own * group;
      for (const auto& [parts, whole] : {std::pair{d_k, gradients_.k}, {d_v, gradients_.v}}) {
        for (int64_t key = 0; key < keys; ++key) {
          float* sum = whole.head(row, own).row(key);
          std::fill_n(sum, whole.dim, 0.0F);
          for (int64_t head = first; head < first + group; ++head) {
            std::transform(sum, sum + whole.dim, parts.head(row, head).row(key), sum, std::plus());
          }
        }
      }
    });
  }

  static void sum_over_batch(std::span<const double> each, std::span<float> total) {
    for (size_t entry = 0; entry < total.size(); ++entry) {
      double sum = 0;
      for (size_t at = entry; at < each.size(); at += total.size()) sum += each[at];
      total[entry] = static_cast<float>(sum);
    }
  }

  /// The share of a row's denominator that exp(`logit`) makes up.
  double share_of_row(double logit, int64_t row) const {
    if (logit == -INFINITY) return 0;
    return std::exp(logit - log_denominator(jobs_.jobs()[row / queries_].totals[row % queries_]));
  }

  void find_d_sinks() const {
    parallel_for(heads_, [&](int64_t head) {
      double sum = 0;
      for (int64_t plane = head; plane < planes_; plane += heads_) {
        for (int64_t row = plane * queries_; row < (plane + 1) * queries_; ++row)
          sum -= share_of_row(terms_.sinks[head], row) * deltas_[row];
      }
      gradients_.sinks[head] = static_cast<float>(sum);
    });
  }

  // A bias that is the same for all keys only moves weight between them and Z.
  void find_d_row_bias() const {
    std::vector<double> sums(gradients_.bias.size());
    for (int64_t row = 0; row < planes_ * queries_; ++row) {
      const int64_t plane = row / queries_;
      const kernels::HeadJob& job = jobs_.jobs()[plane];
      if (job.totals[row % queries_].total == 0) continue;
      const double z_share = job.log_z == nullptr ? 0 : share_of_row(job.log_z[row % queries_], row);
      sums[plane / heads_ * d_bias_.step(0) + plane % heads_ * d_bias_.step(1) +
           row % queries_ * d_bias_.step(2)] += d_lse(row) + z_share * deltas_[row];
    }
    sum_over_batch(sums, gradients_.bias);
  }

  static inline const ScoreTerms no_terms{};
  const AttentionProblem& problem_;
  const AttentionGradients& gradients_;
  const ScoreTerms& terms_;
  HeadJobs jobs_;
  int64_t heads_;
  int64_t queries_;
  int64_t planes_;  // batch rows times heads
  StridedOf<float> d_bias_;
  std::vector<float> deltas_;
  std::vector<double> d_relative_bias_;  // [batch, heads, 2R + 1]
  std::vector<double> d_relative_gain_;
};

}  // namespace

void attention_backward(const AttentionProblem& solved, const AttentionGradients& gradients) {
  Backward(solved, gradients).run();
}

}  // namespace grille
