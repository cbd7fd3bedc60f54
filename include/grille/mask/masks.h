#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "grille/mask/mask.h"

/// The masks of the language. Each comment says when the query at position i sees key j.
namespace grille::masks {

/// One list for the whole batch, or a list of lists with one for each batch row.
struct Lists {
  Lists(std::initializer_list<int64_t> shared) : rows{std::vector<int64_t>(shared)} {}
  Lists(std::vector<int64_t> shared) : rows{std::move(shared)} {}
  Lists(std::initializer_list<std::initializer_list<int64_t>> each)
      : rows(each.begin(), each.end()), per_row(true) {}
  Lists(std::vector<std::vector<int64_t>> each) : rows(std::move(each)), per_row(true) {}

  const std::vector<int64_t>& row(int64_t batch_row) const { return rows[per_row ? batch_row : 0]; }

  std::vector<std::vector<int64_t>> rows;
  bool per_row = false;
};

/// Always.
Mask full();
/// j <= i.
Mask causal();
/// j == i.
Mask diagonal();
/// i - n < j <= i: n keys, its own included.
Mask window(int64_t n);
/// i - before <= j <= i + after.
Mask band(int64_t before, int64_t after);
/// `step` divides i - j.
Mask dilated(int64_t step);
/// j < n.
Mask prefix(int64_t n);
/// i or j is listed.
Mask global_tokens(std::vector<int64_t> positions);
/// i and j lie in the same block of n.
Mask chunks(int64_t n);
/// j's block of n is i's or an earlier one.
Mask block_causal(int64_t n);
/// On a row-major grid of {height, width}, j lies in the patch centred on i, shifted inward at the edges.
/// An even side reaches one further back than forward.
Mask neighborhood(std::array<int64_t, 2> grid, std::array<int64_t, 2> patch);
/// Both lie in one document, and `inner` holds on positions counted from its start.
Mask documents(Lists lengths, const Mask& inner = full());
/// The same with a mask for each document, in every batch row.
Mask documents_with(Lists lengths, std::vector<Mask> inners);
/// keep[j] is 1.
Mask padding(Lists keep);
/// j is i or an ancestor of i. A root's parent is -1.
Mask tree(Lists parents);
/// The same, and `inner` holds on their depths, which are also their positions. So each path from a root
/// behaves as a sequence of its own.
Mask paths(Lists parents, const Mask& inner = causal());
/// rank[j] <= rank[i], or < when strict.
Mask order(Lists ranks, bool strict = false);
/// begin[j] <= i < end[j]: each key names the queries that see it, as in FlashMask.
Mask columns(Lists begin, Lists end);
/// `inner` holds on the numbers of i's and j's blocks of n.
Mask blocks(int64_t n, const Mask& inner);
/// Block diffusion (Arriola et al., 2025), on `length` noised tokens and then their clean copies. A noised
/// token sees its own block and the clean blocks before it; a clean one sees the clean blocks up to its own.
Mask block_diffusion(int64_t length, int64_t block);
/// The head's own mask holds.
Mask per_head(std::vector<Mask> masks);

/// The array says so. It is [rows, keys] or [batch, heads, rows, keys], where batch, heads and rows may be 1.
/// With as many rows as keys it is indexed by position, otherwise by query row. `file` is what it prints as.
Mask matrix(const BoolArray& visible, std::string file = {});
Mask matrix(const Shape& given, std::span<const uint8_t> visible, std::string file = {});

using Predicate = std::function<bool(int64_t batch, int64_t head, int64_t i, int64_t j)>;
/// The function says so. It is called for each pair that no other `&` factor hides, on the planning thread.
Mask matrix(Predicate visible);

/// A function that answers for many pairs at once, for languages in which a call is dear.
struct RowsFunction {
  /// Fills `visible`, which is [rows, keys], for the queries at positions from `first` on.
  std::function<void(int64_t batch, int64_t head, int64_t first, int64_t keys, std::span<uint8_t> visible)>
      fill;
  bool reads_batch = true;
  bool reads_head = true;
};
Mask matrix(RowsFunction function);

}  // namespace grille::masks
