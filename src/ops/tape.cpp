#include "grille/ops/tape.h"

#include <algorithm>
#include <map>

#include "offered/core/numbers.h"
#include "offered/ops/row_blocks.h"

namespace grille {

/// Fresh memory costs a page fault for each 4 KB, which would be a tenth of a training step.
struct Tape::Pool {
  Tensor take(int64_t floats) {
    const auto fit = spare.lower_bound(floats);
    if (fit != spare.end() && fit->first <= floats + floats / 2)
      return std::move(spare.extract(fit).mapped());
    // Batches differ in size, so blocks that no longer fit make room for those that do.
    if (fit != spare.begin() && std::prev(fit)->first > floats / 2) spare.erase(std::prev(fit));
    while (!spare.empty() && held() > 2 * most_in_use) spare.erase(std::prev(spare.end()));
    return Tensor::empty({floats});
  }

  int64_t held() const {
    int64_t floats = in_use;
    for (const auto& [size, block] : spare) floats += size;
    return floats;
  }

  std::multimap<int64_t, Tensor> spare;
  int64_t in_use = 0;
  int64_t most_in_use = 0;
};

Tape::Tape(bool records) : records_(records), pool_(std::make_shared<Pool>()) {}

Buffer Tape::buffer(int64_t rows, int64_t columns) {
  // A stride of whole kilobytes would put the same head of every token in a few cache sets.
  const int64_t stride = round_up(columns, 16) + (round_up(columns, 16) % 128 == 0 ? 16 : 0);
  struct Loan {
    Loan(std::shared_ptr<Pool> from, int64_t floats) : pool(std::move(from)), block(pool->take(floats)) {
      pool->most_in_use = std::max(pool->most_in_use, pool->in_use += block.size());
    }
    Loan(const Loan&) = delete;
    ~Loan() {
      const int64_t size = block.size();
      pool->in_use -= size;
      pool->spare.emplace(size, std::move(block));
    }
    std::shared_ptr<Pool> pool;
    Tensor block;
  };
  auto loan = std::make_shared<Loan>(pool_, element_count({rows, stride}));
  const Matrix view{loan->block.floats().data(), rows, columns, stride};
  return {std::move(loan), view};
}

Buffer Tape::zeros(int64_t rows, int64_t columns) {
  Buffer made = buffer(rows, columns);
  for_rows(made.view, [&](int64_t row) { std::fill_n(made.view.row(row), columns, 0.0F); });
  return made;
}

void Tape::record(const Value& out, std::initializer_list<Value> inputs,
                  std::initializer_list<Weight> weights, std::function<void(Buffer&)> step) {
  if (!records_) return;
  Step entry{out, {}, std::move(step)};
  std::ranges::copy_if(weights, std::back_inserter(entry.weights),
                       [](const Weight& weight) { return weight && weight->learns(); });
  if (entry.weights.empty() &&
      std::ranges::none_of(inputs, [](const Value& input) { return input && input->tracked; }))
    return;
  out->tracked = true;
  for (const Weight& weight : entry.weights) ++weight->pending;
  steps_.push_back(std::move(entry));
}

void Tape::backward(const std::function<void()>& after_step) {
  while (!steps_.empty()) {
    const Step step = std::move(steps_.back());
    steps_.pop_back();
    if (step.out->gradient && step.out->rows() > 0) step.run(step.out->gradient);
    for (const Weight& weight : step.weights) --weight->pending;
    if (after_step) after_step();
  }
}

void Tape::release(const Value& value) const {
  if (records_ && value->remake) value->value.memory.reset();
}

ConstMatrix Tape::value_of(Variable& variable) {
  if (!variable.value) {
    variable.value = buffer(variable.rows(), variable.columns());
    variable.remake(variable.value.view);
  }
  return variable.value.view;
}

void Tape::add_gradient(Variable& variable, Buffer gradient) {
  if (!variable.tracked) return;
  if (variable.gradient) return add_rows(variable.gradient.view, gradient.view);
  variable.gradient = std::move(gradient);
}

Matrix matrix_of(Tensor& tensor) {
  const int64_t columns = tensor.shape().back();
  return {tensor.floats().data(), columns == 0 ? 0 : tensor.size() / columns, columns, columns};
}

}  // namespace grille
