#pragma once

#include <memory>
#include <optional>

#include "grille/model/model.h"
#include "grille/ops/ragged_attention.h"
#include "offered/model/architecture.h"

namespace grille {

/// Where one sequence's keys come from, for one pass. This base has only the sequence's own rows.
class KeySource {
 public:
  virtual ~KeySource() = default;

  /// The tokens of the text that ran in earlier passes. The sequence's masks cover them too.
  virtual int64_t earlier_tokens() const { return 0; }
  /// Whether the model's prefix tokens ran in one.
  virtual bool has_prefix() const { return false; }
  /// `mask` on those tokens that a layer still has and `count` new ones, and how many they are together.
  virtual std::pair<Mask, int64_t> on_held_tokens(int64_t /*layer*/, const Mask& mask, int64_t count) const {
    return {mask, count};
  }
  /// Throws if what it holds would be out of date once there are `count` new tokens.
  virtual void check_exact(const Mask& /*mask*/, int64_t /*count*/) const {}
  /// Layers and sequences that agree in this, and in their mask and rows, share a plan.
  virtual std::pair<const void*, int64_t> plan_key(int64_t /*layer*/) const {
    return {nullptr, state_rows().value_or(0)};
  }

  /// If it keeps states instead of keys: how many lie before the sequence's rows. Every token sees them.
  virtual std::optional<int64_t> state_rows() const { return std::nullopt; }
  /// Writes those into the first rows of `all`, and keeps what it wants of all the rows.
  virtual void exchange_states(int64_t /*layer*/, Matrix /*all*/) {}

  /// Whether it applies RoPE itself, to queries and keys that come unrotated.
  virtual bool applies_rope() const { return false; }
  /// Around the layers, with the positions of the sequence's rows.
  virtual void open(std::span<const int64_t> /*positions*/) {}
  virtual void close() {}

  struct Rows {
    Matrix queries;
    ConstMatrix keys;
    ConstMatrix values;
  };
  /// Takes a layer's new rows, and may point `span` at other keys and values, which last until the next call.
  virtual void supply(Tape& /*tape*/, int64_t /*layer*/, const Rows& /*fresh*/, AttentionSpan& /*span*/) {}
};

/// Each throws unless what it is given fits the model.
std::unique_ptr<KeySource> keys_from_cache(const Architecture& model, KvCache& cache);
std::unique_ptr<KeySource> keys_from_memory(const Architecture& model, Memory& memory);

}  // namespace grille
