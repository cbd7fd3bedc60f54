#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "grille/core/tensor.h"
#include "grille/core/view.h"

/// Eager differentiation. An operation computes at once, and leaves its backward step on a tape.
namespace grille {

struct Parameter {
  std::string name;
  Tensor value;
  Tensor gradient;      // which the backward pass adds to; undefined when the parameter is frozen
  bool decays = false;  // under weight decay
  bool is_new = false;  // no checkpoint gave its value
  int pending = 0;      // the steps on the tape that have yet to add to its gradient

  bool learns() const { return gradient.defined(); }
};

using Weight = std::shared_ptr<Parameter>;

/// A matrix with a share in its memory.
struct Buffer {
  std::shared_ptr<void> memory;
  Matrix view;

  explicit operator bool() const { return memory != nullptr; }
};

/// [tokens, width]
struct Variable {
  Buffer value;
  Buffer gradient;       // absent until a backward step gives it one
  bool tracked = false;  // it depends on a parameter that learns
  /// Writes the value again, if that is cheaper than keeping it.
  std::function<void(Matrix)> remake;

  int64_t rows() const { return value.view.rows; }
  int64_t columns() const { return value.view.columns; }
};

using Value = std::shared_ptr<Variable>;

/// One thread uses a tape. It keeps the memory of finished passes for the next.
class Tape {
 public:
  /// While a tape does not record, operations may overwrite the inputs that say so.
  explicit Tape(bool records = false);

  bool records() const { return records_; }
  void set_recording(bool records) { records_ = records; }

  /// Uninitialised.
  Buffer buffer(int64_t rows, int64_t columns);
  Buffer zeros(int64_t rows, int64_t columns);
  Value variable(int64_t rows, int64_t columns) {
    return std::make_shared<Variable>(Variable{buffer(rows, columns)});
  }

  Value zero_variable(int64_t rows, int64_t columns) {
    return std::make_shared<Variable>(Variable{zeros(rows, columns)});
  }

  /// If `out` depends on something that learns, leaves `step`. That gets the gradient of `out`, and may take
  /// it. Null inputs and weights are passed over.
  void record(const Value& out, std::initializer_list<Value> inputs, std::initializer_list<Weight> weights,
              std::function<void(Buffer&)> step);

  /// Runs the steps from last to first and forgets them. `after_step` may look for finished gradients.
  void backward(const std::function<void()>& after_step = {});

  /// Frees a value that can be remade, until a backward step asks for it with `value_of`.
  void release(const Value& value) const;
  ConstMatrix value_of(Variable& variable);

  void add_gradient(Variable& variable, Buffer gradient);

 private:
  struct Pool;
  struct Step {
    Value out;
    std::vector<Weight> weights;
    std::function<void(Buffer&)> run;
  };

  bool records_;
  std::shared_ptr<Pool> pool_;
  std::vector<Step> steps_;
};

/// An f32 tensor as rows of its last axis.
Matrix matrix_of(Tensor& tensor);

}  // namespace grille
