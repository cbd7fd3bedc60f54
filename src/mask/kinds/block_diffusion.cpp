#include "mask/kinds/positional.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

class BlockDiffusion final : public Node {
 public:
  BlockDiffusion(int64_t length, int64_t block)
      : Node({.length = Traits::Size{2 * length, "block_diffusion"}}), length_(length), block_(block) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return positional_rule(frame, 2, [this](Query query, Emitter& emitter) {
      if (query.position < 0 || query.position >= 2 * length_) return;
      const int64_t begin = query.position % length_ / block_ * block_;
      const int64_t end = std::min(begin + block_, length_);
      const bool noised = query.position < length_;
      if (noised) emitter.add(begin, end);
      emitter.add(length_, length_ + (noised ? begin : end));
    });
  }

  const int64_t* diffusion_block() const override { return &block_; }

  std::string print(Spelling /*spelling*/) const override {
    return fmt::format("block_diffusion({}, {})", length_, block_);
  }

 private:
  int64_t length_;
  int64_t block_;
};

}  // namespace

Mask block_diffusion(int64_t length, int64_t block) {
  check_at_least("block_diffusion", "length", length, 1);
  check_at_least("block_diffusion", "block", block, 1);
  return make_mask<BlockDiffusion>(length, block);
}

}  // namespace grille::masks
