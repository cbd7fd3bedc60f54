#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/mask/cache.h"
#include "grille/model/config.h"
#include "grille/ops/rowwise.h"

namespace grille {

/// Where tokens count their positions: in the text, or as in StreamingLLM among those that the cache still
/// holds. The second changes the function once a token is dropped, and needs RoPE or ALiBi.
enum class CountPositions { in_text, in_cache };

/// The keys and values of a sequence's first tokens, in every layer. It grows as needed.
class KvCache {
 public:
  /// It is in bf16 if the model's precision is.
  explicit KvCache(const ModelConfig& config, CountPositions counting = CountPositions::in_text)
      : KvCache(config, counting, config.precision == Precision::bf16 ? DType::bf16 : DType::f32) {}
  /// In bf16 it takes half the memory. A pass of more than one token widens a layer at a time.
  explicit KvCache(const ModelConfig& config, CountPositions counting, DType dtype);
  KvCache(KvCache&&) = default;
  KvCache& operator=(KvCache&&) = default;

  /// The tokens that have run, whether or not it still holds them.
  int64_t length() const { return length_; }
  /// The keys that a layer holds, the model's prefix tokens first.
  int64_t entries(int64_t layer) const { return std::ssize(layers_[layer].positions); }
  DType dtype() const { return layers_[0].storage.dtype(); }
  bool fits(const ModelConfig& config) const;

  /// Forgets the tokens from `length` on.
  void truncate(int64_t length);

  /// Promises that no token below `length` will run again, and that the layers keep these masks. The cache
  /// then drops what no later token can see: at once if it counts positions, else when that is a quarter of a
  /// layer.
  void settle(int64_t length, std::span<const Mask> masks);
  int64_t settled() const { return settled_; }

  /// A cache with the same tokens. The two share the memory of these, and each goes on in its own.
  KvCache fork();
  /// A cache of only these tokens, which are a path of the tree that this one holds. It may have dropped
  /// none.
  KvCache path(std::span<const int64_t> tokens) const;

  // The rest is for the model.
  CountPositions counting() const { return counting_; }
  bool has_started() const { return has_started_; }
  std::span<const KeyRange> held(int64_t layer) const { return layers_[layer].held; }
  std::span<const int64_t> positions(int64_t layer) const { return layers_[layer].positions; }
  /// Makes room for entries at these positions, which the caller then writes before it calls `finish`.
  void extend(std::span<const int64_t> positions);
  void finish() { is_torn_ = false; }
  /// A pass threw before it had written all its entries.
  bool is_torn() const { return is_torn_; }
  enum class Part { keys, values };
  /// Writes a layer's last entries. Here and in `read`, a row holds its heads side by side.
  void store(int64_t layer, ConstMatrix keys, ConstMatrix values);
  void read(int64_t layer, Part part, Matrix out) const;
  /// [1, kv_heads, entries, head_dim]. These throw unless the type is f32.
  Heads keys(int64_t layer) { return whole(layer, Part::keys); }
  Heads values(int64_t layer) { return whole(layer, Part::values); }
  /// The same in two parts, so that nothing is copied: what it shares with its forks, and the rest. In bf16
  /// they are as `AttentionProblem::key_type` has them, and the head's dim must be even.
  std::pair<ConstHeads, ConstHeads> shared_and_own(int64_t layer, Part part);
  /// For the positions from 0 to at least `count`.
  const Rotation& rotation(std::span<const float> frequencies, int64_t count);

 private:
  struct Layer {
    Tensor storage;  // [2, kv_heads, capacity, head_dim]
    std::vector<int64_t> positions;
    std::vector<KeyRange> held;  // the tokens
    Tensor shared;               // like `storage`, for the first entries; never written
    int64_t shared_entries = 0;

    int64_t own_entries() const { return std::ssize(positions) - shared_entries; }
    void unshare();
  };

  KvCache(const KvCache&) = default;

  Heads whole(int64_t layer, Part part);
  void keep_only(Layer& layer, std::vector<KeyRange> wanted) const;

  std::vector<Layer> layers_;
  CountPositions counting_;
  int64_t prefix_tokens_;
  int64_t length_ = 0;
  int64_t settled_ = 0;
  bool has_started_ = false;
  bool is_torn_ = false;
  std::map<std::vector<float>, Rotation> rotations_;  // by their frequencies
};

}  // namespace grille
