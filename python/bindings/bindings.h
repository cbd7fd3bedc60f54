#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <memory>
#include <vector>

#include "grille/core/observer.h"
#include "grille/core/tensor.h"
#include "grille/core/threads.h"

namespace grille::python {

namespace nb = nanobind;
using namespace nb::literals;

template <class T>
using Contiguous = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

void bind_masks(nb::module_& module);
void bind_pack(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_audit(nb::module_& module);
void bind_check(nb::module_& module);
void bind_data(nb::module_& module);
void bind_train(nb::module_& module);
void bind_model(nb::module_& module);
void bind_encoders(nb::module_& module);
/// It shares the memory.
nb::ndarray<nb::numpy, float> matrix_as_array(const Tensor& matrix);

/// Warnings become Python's. Downloads show their progress on standard error, and other jobs if asked to.
Observer python_observer(bool show_progress = false);

/// While it lives the GIL is released, Ctrl-C stops the job, and `threads` are used if given.
class Unlocked {
 public:
  explicit Unlocked(std::optional<int64_t> threads = std::nullopt) : interrupts_([this] { poll(); }) {
    if (threads && *threads != threads_before_) set_thread_count(*threads);
  }
  ~Unlocked() {
    if (thread_count() != threads_before_) set_thread_count(threads_before_);
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  void poll() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_poll_ < std::chrono::milliseconds(100)) return;
    last_poll_ = now;
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  nb::gil_scoped_release release_;
  int threads_before_ = thread_count();
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  InterruptScope interrupts_;
};

template <class Work>
auto unlocked_result(Work work, std::optional<int64_t> threads = std::nullopt) {
  const Unlocked unlocked(threads);
  return work();
}

/// A NumPy array that takes over `values`.
template <class T, class Stored>
nb::ndarray<nb::numpy, T> to_numpy(std::vector<Stored> values, const Shape& shape) {
  static_assert(sizeof(T) == sizeof(Stored));
  auto owned = std::make_unique<std::vector<Stored>>(std::move(values));
  const nb::capsule owner(owned.get(),
                          [](void* held) noexcept { delete static_cast<std::vector<Stored>*>(held); });
  const std::vector<size_t> extents(shape.begin(), shape.end());
  return {owned.release()->data(), extents.size(), extents.data(), owner};
}

template <class T>
nb::ndarray<nb::numpy, T> take_flat(std::vector<T>& values) {
  const Shape shape{std::ssize(values)};
  return to_numpy<T>(std::move(values), shape);
}

inline nb::ndarray<nb::numpy, bool> to_numpy(BoolArray array) {
  return to_numpy<bool>(std::move(array.values), array.shape);
}

}  // namespace grille::python
