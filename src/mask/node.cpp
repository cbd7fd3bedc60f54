#include "mask/node.h"

#include "grille/core/threads.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/mask/rows.h"

namespace grille::masks {
namespace {

void agree(std::optional<Traits::Size>& own, const std::optional<Traits::Size>& other,
           std::string_view unit) {
  if (own && other && own->value != other->value) {
    fail("mask: {} covers {} {} but {} covers {}. Build both for the same input.", own->source, own->value,
         unit, other->source, other->value);
  }
  if (!own) own = other;
  if (other) own->is_padding &= other->is_padding;
}

}  // namespace

void Traits::include(const Traits& child) {
  agree(length, child.length, "keys");
  agree(batch, child.batch, "batch rows");
  agree(heads, child.heads, "heads");
  varies_by_batch |= child.varies_by_batch;
  varies_by_head |= child.varies_by_head;
  gains_from_sorting |= child.gains_from_sorting;
  follows_prompt |= child.follows_prompt;
  depth = std::max(depth, child.depth + 1);
  if (depth > deepest_nesting) fail("mask: it is nested more than {} deep.", deepest_nesting);
}

void check_at_least(std::string_view mask, std::string_view what, int64_t value, int64_t least) {
  if (value < least) fail("{}: {} must be at least {}, not {}.", mask, what, least, value);
  if (value > largest_number) fail("{}: {} must be at most 2^60, not {}.", mask, what, value);
}

Traits traits_of(std::string_view mask, const Lists& lists, std::span<const int64_t> lengths) {
  if (lists.rows.empty()) fail("{}: the list of batch rows is empty.", mask);
  for (size_t row = 1; row < lengths.size(); ++row) {
    if (lengths[row] != lengths[0]) {
      fail("{}: batch row 0 covers {} keys but row {} covers {}. Every row must cover all keys.", mask,
           lengths[0], row, lengths[row]);
    }
  }
  Traits traits{.length = Traits::Size{lengths[0], mask}, .varies_by_batch = lists.per_row};
  if (lists.per_row) traits.batch = {std::ssize(lists.rows), mask};
  return traits;
}

Traits traits_of(std::string_view mask, const Lists& lists) {
  return traits_of(mask, lists, map_to_vector(lists.rows, std::ranges::ssize));
}

Runs keys_between(int64_t begin, int64_t end) {
  Runs runs;
  Emitter{{0, most_tokens}, runs}.add(begin, end);
  return runs;
}

std::string print_list(std::span<const int64_t> values) {
  return fmt::format("{}", values);
}

std::string print_lists(const Lists& lists) {
  return lists.per_row ? fmt::format("{}", lists.rows) : print_list(lists.rows[0]);
}

void for_each_row(const Mask& mask, const Extent& extent, int64_t batch_row, int64_t head,
                  const std::function<void(int64_t, RunSpan)>& visit) {
  const std::unique_ptr<Rule> rule = mask.node().bind({batch_row, head, extent.queries, extent.keys});
  Runs runs;
  for (int64_t row = 0; row < extent.queries; ++row) {
    rule->select_between({extent.position_of(batch_row, row), row}, 0, extent.keys, runs);
    if (row % 256 == 255) poll_interrupt();
    visit(row, RunSpan(runs));
  }
}

}  // namespace grille::masks
