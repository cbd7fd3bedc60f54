#include "ops/packed_weights.h"

#include <cstring>
#include <utility>

#include "offered/core/numbers.h"

namespace grille {

void StoredRow::read(DType dtype, std::span<float> out) const {
  const int64_t size = size_of(dtype);
  if (step == size) return widen(dtype, first, out);
  std::vector<std::byte> stored(out.size() * size);
  for (int64_t input = 0; input < std::ssize(out); ++input) {
    // A constant size makes each copy one instruction.
    if (size == 4)
      std::memcpy(&stored[4 * input], first + input * step, 4);
    else
      std::memcpy(&stored[2 * input], first + input * step, 2);
  }
  widen(dtype, stored.data(), out);
}

Tensor on_huge_pages(Shape shape, DType dtype) {
  constexpr int64_t block_bytes = int64_t{32} << 20;
  const int64_t bytes = round_up(element_count(shape) * size_of(dtype), 64);
  if (bytes < block_bytes / 512 || bytes >= block_bytes / 8) return Tensor::empty(std::move(shape), dtype);
  thread_local std::weak_ptr<Tensor> open;
  thread_local int64_t used = 0;
  std::shared_ptr<Tensor> block = open.lock();
  if (!block || used + bytes > block_bytes) {
    open = block = std::make_shared<Tensor>(Tensor::empty({block_bytes / 4}));
    used = 0;
  }
  return Tensor::borrow(std::move(shape), dtype, &block->bytes()[std::exchange(used, used + bytes)], block);
}

}  // namespace grille
