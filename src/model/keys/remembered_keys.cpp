#include "model/keys/key_source.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// Transformer-XL's memory (Dai et al., 2019). It holds states, whose keys each pass projects anew.
class RememberedKeys final : public KeySource {
 public:
  explicit RememberedKeys(Memory& memory)
      : memory_(memory), rows_(memory.layers.empty() ? 0 : memory.layers[0].extent(0)) {}

  std::optional<int64_t> state_rows() const override { return rows_; }

  void exchange_states(int64_t layer, Matrix all) override {
    if (std::ssize(memory_.layers) == layer) memory_.layers.push_back(Tensor::empty({0, all.columns}));
    copy_rows(all.slice_rows(0, rows_), matrix_of(memory_.layers[layer]));
    const int64_t kept = std::min(all.rows, memory_.most_tokens);
    memory_.layers[layer] = Tensor::empty({kept, all.columns});
    copy_rows(matrix_of(memory_.layers[layer]), all.slice_rows(all.rows - kept, kept));
  }

 private:
  Memory& memory_;
  int64_t rows_;
};

}  // namespace

std::unique_ptr<KeySource> keys_from_memory(const Architecture& model, Memory& memory) {
  const ModelConfig& config = model.config;
  const auto fits = [&](const Tensor& own) {
    return own.rank() == 2 && own.shape() == Shape{memory.layers[0].extent(0), config.width};
  };
  if (memory.most_tokens < 0) fail("model: a memory cannot keep {} tokens.", memory.most_tokens);
  if (!memory.layers.empty() &&
      (std::ssize(memory.layers) != config.layers || !std::ranges::all_of(memory.layers, fits)))
    fail("model: a memory must be [tokens, {}] for each of {} layers.", config.width, config.layers);
  if (!has_transformer_xl_positions(model) || config.prefix_tokens > 0)
    fail("model: a memory needs Transformer-XL's relative positions, and no prefix tokens.");
  if (model.remembers_part)
    fail("model: its config has a reuse_len, which a memory does not follow. Set that to null.");
  return std::make_unique<RememberedKeys>(memory);
}

}  // namespace grille
