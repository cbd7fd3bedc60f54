#include <array>
#include <cstring>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"
#include "offered/kernels/linear.h"
#include "ops/packed_weights.h"

namespace grille {
namespace {

template <int64_t size>
void pack_strip(std::span<const StoredRow> sources, int64_t inputs, std::byte* strip) {
  for (int64_t input = 0; input < inputs; ++input) {
    for (const StoredRow& source : sources) {
      std::memcpy(strip, source.first + input * source.step, size);
      strip += size;
    }
  }
}

class PackedF32 final : public PackedWeights {
 public:
  PackedF32(std::vector<StoredRow> rows, int64_t inputs, DType dtype)
      : inputs_(inputs), width_(kernels::best_strip_width(dtype)), size_(size_of(dtype)) {
    static constexpr std::array<std::byte, 4> zero{};
    rows.resize(round_up(std::ssize(rows), kernels::panel_width), {zero.data(), 0});
    strips_ = on_huge_pages({std::ssize(rows) / width_, inputs, width_}, dtype);
    parallel_ranges(strips_.extent(0), kernels::panel_width / width_, [&](int64_t begin, int64_t end) {
      for (int64_t strip = begin; strip < end; ++strip)
        (size_ == 4 ? pack_strip<4> : pack_strip<2>)(std::span(rows).subspan(strip * width_, width_), inputs,
                                                     &strips_.bytes()[strip * inputs * width_ * size_]);
    });
  }

  Tasks multiply(const Product& job) const override {
    return kernels::linear(
        {job.in, strips_.bytes().data(), width_, strips_.dtype(), job.bias, job.out, job.adds_to_out});
  }

  void read_row(int64_t output, std::span<float> out) const override {
    const StoredRow row{&strips_.bytes()[(output / width_ * inputs_ * width_ + output % width_) * size_],
                        width_ * size_};
    row.read(strips_.dtype(), out);
  }

 private:
  int64_t inputs_;
  int64_t width_;  // of a strip
  int64_t size_;   // of a weight
  Tensor strips_;  // [strips, inputs, width]
};

}  // namespace

std::shared_ptr<const PackedWeights> pack_for_f32(std::vector<StoredRow> rows, int64_t inputs, DType dtype) {
  return std::make_shared<PackedF32>(std::move(rows), inputs, dtype);
}

}  // namespace grille
