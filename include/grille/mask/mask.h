#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/core/tensor.h"

namespace grille {

namespace masks {
class Node;
}

/// The input that a mask is laid over. The last query sits at the last key, unless `q_offset` or `q_index`
/// says otherwise.
struct Extent {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t batch = 1;
  int64_t heads = 1;
  std::optional<int64_t> q_offset;   // the position of query row 0
  std::span<const int64_t> q_index;  // [batch, queries]: the position of each row

  int64_t position_of(int64_t batch_row, int64_t query_row) const {
    if (!q_index.empty()) return q_index[batch_row * queries + query_row];
    return query_row + q_offset.value_or(keys - queries);
  }
};

/// Which keys each query sees. An immutable value that is cheap to copy; masks.h and parse.h make them.
class Mask {
 public:
  explicit Mask(std::shared_ptr<const masks::Node> node);

  /// Text that parses back to this mask, unless it holds a function.
  std::string to_string() const;
  /// The same with each file's array written out, so that it needs no file.
  std::string to_full_text() const;

  /// The number of keys, batch rows and heads that the mask's data is for; nothing where any will do.
  std::optional<int64_t> length() const;
  std::optional<int64_t> batch() const;
  std::optional<int64_t> heads() const;

  /// Whether it holds data that says which tokens belong together, as a tree does and padding does not.
  bool has_structure() const;

  /// Throws unless the mask's data fits `extent`.
  void check(const Extent& extent) const;

  /// [batch, heads, queries, keys]; true means visible.
  BoolArray to_dense(const Extent& extent) const;

  /// Each token's position for embeddings and score terms: its index, or where `documents`, `padding` or
  /// `paths` is the mask or one of its `&` factors, the number of kept tokens before it in its document and
  /// on its path.
  std::vector<int64_t> positions(int64_t keys, int64_t batch_row = 0) const;

  /// Whether `positions` can be other than the indices.
  bool renumbers() const;
  /// Whether they count along `paths`. No token then sees a later position, whatever the indices.
  bool follows_paths() const;

  /// The size of the blocks, if `block_diffusion` is the mask or one of its `&` factors.
  std::optional<int64_t> diffusion_block() const;

  /// Whether its text has `prompt` in the place of a number. It cannot be drawn or run until it has that.
  bool follows_prompt() const;
  /// With that number; itself if it needs none.
  Mask for_prompt(int64_t tokens) const;

  const masks::Node& node() const { return *node_; }

  /// Whether two masks are written alike and hold the same data.
  friend bool operator==(const Mask& left, const Mask& right);

 private:
  std::shared_ptr<const masks::Node> node_;
};

Mask operator~(const Mask& mask);
Mask operator&(const Mask& left, const Mask& right);
Mask operator|(const Mask& left, const Mask& right);

}  // namespace grille
