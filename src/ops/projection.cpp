// The public `Projection` wraps either kind of `Dense`.

#include "offered/core/fail.h"
#include "offered/ops/dense.h"

namespace grille {
namespace {

DenseWeights stored_weights(const Projection& own) {
  return {own.weight, own.bias, own.transposed, own.ranges, own.lora_a, own.lora_b, own.lora_scale};
}

DensePtr dense_of(const Projection& own) {
  return own.weight ? learning_dense(stored_weights(own)) : packed_dense(own.packed);
}

}  // namespace

int64_t Projection::inputs() const {
  return dense_of(*this)->inputs();
}

int64_t Projection::outputs() const {
  return dense_of(*this)->outputs();
}

Projection Projection::frozen() const {
  return weight || lora_a ? Projection{.packed = pack(stored_weights(*this))} : *this;
}

Value project(Tape& tape, const Value& in, const Projection& projection, const Value& residual) {
  return project(tape, in, dense_of(projection), residual);
}

void add_embeddings(Tape& tape, const Value& x, const Projection& table, std::vector<int64_t> rows,
                    float scale) {
  if (table.transposed || !table.ranges.empty() || table.bias || table.lora_a)
    fail("embedding: it takes a plain table.");
  add_embeddings(tape, x, *dense_of(table), std::move(rows), scale);
}

Losses cross_entropy(Tape& tape, const Value& states, const Projection& head,
                     std::span<const int32_t> targets, float weight) {
  return cross_entropy(tape, states, *dense_of(head), targets, weight, 0);
}

}  // namespace grille
