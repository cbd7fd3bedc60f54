#include "grille/core/tensor.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "grille/core/limits.h"
#include "offered/core/fail.h"
#include "offered/core/platform.h"

namespace grille {
namespace {

constexpr size_t cache_line = 64;
constexpr size_t huge_page = size_t{2} << 20;

std::shared_ptr<void> allocate(size_t bytes) {
  const bool huge = bytes >= 2 * huge_page;
  // The system would hand out more than it has, and then end the process without a word.
  static std::atomic<size_t> held = 0;
  if (huge) check_fits(static_cast<double>(held + bytes), "the job");
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? huge_page : cache_line, std::max<size_t>(bytes, 1)) != 0) {
    fail(
        "out of memory: the job needs at least {:.1f} GB for its tensors alone, and this process may use "
        "{:.1f} GB in all.",
        static_cast<double>(held + bytes) / 1e9, usable_memory() / 1e9);
  }
  // It saves most of the page faults and TLB misses where the system takes it.
  if (huge) platform::use_huge_pages(memory, bytes);
  held += bytes;
  return {memory, [bytes](void* block) {
            std::free(block);
            held -= bytes;
          }};
}

float widen_f16(uint16_t bits) {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000U) << 16;
  const uint32_t rest = bits & 0x7fffU;
  uint32_t magnitude = (rest << 13) + ((127U - 15U) << 23);
  if (rest >= 0x7c00U) magnitude |= 0x7f800000U;  // infinity or NaN
  if (rest < 0x0400U) magnitude = std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  return std::bit_cast<float>(sign | magnitude);
}

}  // namespace

int64_t size_of(DType dtype) {
  return dtype == DType::f32 ? 4 : 2;
}

std::string_view to_string(DType dtype) {
  if (dtype == DType::f32) return "f32";
  return dtype == DType::f16 ? "f16" : "bf16";
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > (int64_t{1} << 56)) {
      fail("tensor: {} is not a possible shape.", to_string(shape));
    }
  }
  return count;
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

void widen(DType dtype, const std::byte* from, std::span<float> out) {
  if (dtype == DType::f32) {
    std::copy_n(from, out.size_bytes(), reinterpret_cast<std::byte*>(out.data()));
    return;
  }
  for (size_t index = 0; index < out.size(); ++index) {
    uint16_t bits = 0;
    std::memcpy(&bits, from + 2 * index, 2);
    out[index] = dtype == DType::f16 ? widen_f16(bits) : std::bit_cast<float>(uint32_t{bits} << 16);
  }
}

Tensor Tensor::empty(Shape shape, DType dtype) {
  const std::shared_ptr<void> memory = allocate(element_count(shape) * size_of(dtype));
  return borrow(std::move(shape), dtype, memory.get(), memory);
}

Tensor Tensor::zeros(Shape shape) {
  Tensor tensor = empty(std::move(shape));
  std::ranges::fill(tensor.floats(), 0.0F);
  return tensor;
}

Tensor Tensor::from(Shape shape, std::span<const float> values) {
  if (element_count(shape) != std::ssize(values)) {
    fail("tensor: {} values do not fill the shape {}.", values.size(), to_string(shape));
  }
  Tensor tensor = empty(std::move(shape));
  std::ranges::copy(values, tensor.floats().begin());
  return tensor;
}

Tensor Tensor::borrow(Shape shape, DType dtype, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = dtype;
  tensor.data_ = static_cast<std::byte*>(const_cast<void*>(data));
  tensor.owner_ = std::move(owner);
  return tensor;
}

std::span<float> Tensor::floats() {
  if (dtype_ != DType::f32) fail("tensor: it holds {}, not f32. Call to_f32() first.", to_string(dtype_));
  return {reinterpret_cast<float*>(data_), static_cast<size_t>(size_)};
}

std::span<const float> Tensor::floats() const {
  return const_cast<Tensor*>(this)->floats();
}

Tensor Tensor::to_f32() const {
  if (dtype_ == DType::f32) return *this;
  Tensor wide = empty(shape_);
  widen(dtype_, data_, wide.floats());
  return wide;
}

Tensor Tensor::clone() const {
  if (!defined()) return {};
  Tensor copy = empty(shape_, dtype_);
  std::ranges::copy(bytes(), copy.data_);
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_)
    fail("tensor: {} cannot become {}.", to_string(shape_), to_string(shape));
  return borrow(std::move(shape), dtype_, data_, owner_);
}

Tensor Tensor::rows(int64_t begin, int64_t end) const {
  if (shape_.empty() || begin < 0 || begin > end || end > shape_[0]) {
    fail("tensor: rows {} to {} lie outside the shape {}.", begin, end, to_string(shape_));
  }
  Shape shape = shape_;
  shape[0] = 1;
  const int64_t row_bytes = element_count(shape) * size_of(dtype_);
  shape[0] = end - begin;
  return borrow(std::move(shape), dtype_, data_ + begin * row_bytes, owner_);
}

}  // namespace grille
