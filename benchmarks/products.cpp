// bench_products TOKENS INPUTS OUTPUTS prints the median seconds of a projection's three products in
// training.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "grille/ops/tape.h"
#include "offered/kernels/product.h"

int main(int count, char** arguments) {
  using namespace grille;
  if (count != 4) return 2;
  const int64_t tokens = std::stoll(arguments[1]);
  const int64_t inputs = std::stoll(arguments[2]);
  const int64_t outputs = std::stoll(arguments[3]);
  std::vector<Tensor> tensors;
  const auto matrix = [&](int64_t rows, int64_t columns) {
    std::ranges::fill(tensors.emplace_back(Tensor::empty({rows, columns})).floats(), 0.01F);
    return matrix_of(tensors.back());
  };
  const Matrix in = matrix(tokens, inputs);
  const Matrix weight = matrix(outputs, inputs);
  const Matrix out = matrix(tokens, outputs);
  const Matrix d_weight = matrix(outputs, inputs);
  const kernels::ProductJob jobs[] = {{{in}, {weight, true}, out},
                                      {{out}, {weight}, matrix(tokens, inputs)},
                                      {{out, true}, {in}, d_weight, d_weight}};
  for (const kernels::ProductJob& job : jobs) {
    std::vector<double> seconds(9);
    for (double& own : seconds) {
      const auto start = std::chrono::steady_clock::now();
      kernels::product(job);
      own = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(seconds);
    fmt::print("{}\n", seconds[seconds.size() / 2]);
  }
}
