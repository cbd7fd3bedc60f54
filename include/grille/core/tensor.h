#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace grille {

enum class DType { f32, f16, bf16 };

int64_t size_of(DType dtype);
std::string_view to_string(DType dtype);

using Shape = std::vector<int64_t>;

/// The product of the extents. Throws if one is negative or the product could not be a size in bytes.
int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);  // "[2, 3]"

/// Widens `out.size()` numbers of type `dtype`, exactly.
void widen(DType dtype, const std::byte* from, std::span<float> out);

/// A contiguous row-major array. Copies share their storage.
class Tensor {
 public:
  Tensor() = default;

  /// Uninitialised, and aligned to a cache line.
  static Tensor empty(Shape shape, DType dtype = DType::f32);
  static Tensor zeros(Shape shape);
  static Tensor from(Shape shape, std::span<const float> values);
  /// A view of memory that `owner` keeps alive, such as a mapped file, aligned to the element size.
  /// It must not be written to unless that memory allows it.
  static Tensor borrow(Shape shape, DType dtype, const void* data, std::shared_ptr<const void> owner);

  bool defined() const { return data_ != nullptr; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return static_cast<int64_t>(shape_.size()); }
  int64_t extent(int64_t axis) const { return shape_.at(axis); }
  int64_t size() const { return size_; }
  DType dtype() const { return dtype_; }

  std::span<std::byte> bytes() { return {data_, static_cast<size_t>(size_ * size_of(dtype_))}; }
  std::span<const std::byte> bytes() const { return {data_, static_cast<size_t>(size_ * size_of(dtype_))}; }
  /// These throw unless the type is f32.
  std::span<float> floats();
  std::span<const float> floats() const;

  /// This tensor if it is f32 already, else a widened copy.
  Tensor to_f32() const;
  /// A copy with storage of its own.
  Tensor clone() const;
  /// The same numbers in another shape, sharing storage.
  Tensor reshaped(Shape shape) const;
  /// Rows [begin, end) of the first axis, sharing storage.
  Tensor rows(int64_t begin, int64_t end) const;

 private:
  Shape shape_;
  int64_t size_ = 0;
  DType dtype_ = DType::f32;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// A row-major array of truth values, one byte each.
struct BoolArray {
  Shape shape;
  std::vector<uint8_t> values;

  bool operator==(const BoolArray&) const = default;
};

}  // namespace grille
