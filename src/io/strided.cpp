#include <cstring>

#include "offered/io/bytes.h"

namespace grille::io {

void gather(const std::byte* from, const Shape& shape, const Shape& strides, size_t element_size,
            std::span<std::byte> to) {
  Shape index(shape.size(), 0);
  int64_t source = 0;
  for (size_t target = 0; target < to.size(); target += element_size) {
    std::memcpy(&to[target], from + source * element_size, element_size);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        source += strides[axis];
        break;
      }
      source -= (shape[axis] - 1) * strides[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace grille::io
