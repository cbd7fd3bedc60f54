#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/cache.h"

/// Ways to lay a model's mask over tokens that are not one plain sequence. They are not in the language.
namespace grille::masks {

/// `mask` on a sequence of `length` tokens that starts at position `begin`. Tokens outside it see nothing
/// and are seen by none. The keys may stop short of its end, as they do while a text grows.
Mask placed(const Mask& mask, int64_t begin, int64_t length);

/// A rectangle of `mask` as it lies over `whole`: the query rows from `first_row`, and the keys from
/// `first_key`, where positions then start.
Mask cropped(const Mask& mask, const Extent& whole, int64_t first_row, int64_t first_key);

/// `mask` on the keys that a cache holds of a text, which include its last tokens, the queries.
Mask on_held(const Mask& mask, std::vector<KeyRange> held);

/// `mask` along each path of a tree, with a token's depth as its position. Parents come before their
/// children. The first `trunk` tokens are one chain that every path starts with, and may see each other in
/// both directions; any other token sees only its path. `mask` is laid over `length` tokens, at least the
/// longest path.
Mask along_paths(const Mask& mask, std::vector<int64_t> parents, int64_t trunk, int64_t length);

}  // namespace grille::masks
