#include "grille/mask/mask.h"

#include "mask/node.h"
#include "offered/core/fail.h"
#include "offered/mask/rows.h"

namespace grille {
namespace {

using masks::Traits;

std::optional<int64_t> value_of(const std::optional<Traits::Size>& size) {
  return size ? std::optional(size->value) : std::nullopt;
}

void check_size(const std::optional<Traits::Size>& size, int64_t actual, std::string_view unit) {
  if (size && size->value != actual) {
    fail("mask: {} covers {} {} but the input has {}. Build the mask for this input.", size->source,
         size->value, unit, actual);
  }
}

void check_extent(const Extent& extent) {
  for (const auto& [size, name] : {std::pair{extent.queries, "queries"},
                                   {extent.keys, "keys"},
                                   {extent.batch, "batch rows"},
                                   {extent.heads, "heads"}}) {
    if (size < 0 || size > masks::most_tokens)
      fail("mask: there must be from 0 to 2^30 {}, not {}.", name, size);
  }
  if (extent.q_offset) masks::check_at_least("mask", "q_offset", *extent.q_offset, -masks::largest_number);
  if (extent.q_index.empty()) return;
  if (extent.q_offset) fail("mask: q_offset and q_index both place the queries. Give one of them.");
  if (std::ssize(extent.q_index) != extent.batch * extent.queries) {
    fail("mask: q_index has {} entries but there are {} batch rows of {} queries.", extent.q_index.size(),
         extent.batch, extent.queries);
  }
  for (const int64_t position : extent.q_index) {
    masks::check_at_least("mask", "q_index", position, -masks::largest_number);
  }
}

}  // namespace

Mask::Mask(std::shared_ptr<const masks::Node> node) : node_(std::move(node)) {}

std::string Mask::to_string() const {
  return node_->print(masks::Spelling::text);
}

std::string Mask::to_full_text() const {
  return node_->print(masks::Spelling::identity);
}

std::optional<int64_t> Mask::length() const {
  return value_of(node_->traits().length);
}

std::optional<int64_t> Mask::batch() const {
  return value_of(node_->traits().batch);
}

std::optional<int64_t> Mask::heads() const {
  return value_of(node_->traits().heads);
}

bool Mask::has_structure() const {
  const std::optional<Traits::Size>& size = node_->traits().length;
  return size && !size->is_padding;
}

void Mask::check(const Extent& extent) const {
  check_extent(extent);
  check_size(node_->traits().length, extent.keys, "keys");
  check_size(node_->traits().batch, extent.batch, "batch rows");
  check_size(node_->traits().heads, extent.heads, "heads");
}

BoolArray Mask::to_dense(const Extent& extent) const {
  check(extent);
  BoolArray dense{{extent.batch, extent.heads, extent.queries, extent.keys}, {}};
  dense.values.resize(element_count(dense.shape));
  for (int64_t plane = 0; plane < extent.batch * extent.heads; ++plane) {
    masks::for_each_row(
        *this, extent, plane / extent.heads, plane % extent.heads, [&](int64_t row, masks::RunSpan runs) {
          const auto keys = dense.values.begin() + (plane * extent.queries + row) * extent.keys;
          for (const masks::Run& run : runs) std::fill(keys + run.begin, keys + run.end, 1);
        });
  }
  return dense;
}

std::vector<int64_t> Mask::positions(int64_t keys, int64_t batch_row) const {
  check({.keys = keys, .batch = batch().value_or(1), .heads = heads().value_or(1)});
  if (batch_row < 0 || (batch() && batch_row >= *batch())) fail("mask: it has no batch row {}.", batch_row);
  masks::Numbering numbering(keys);
  node_->number(batch_row, numbering);
  return numbering.positions();
}

bool Mask::follows_paths() const {
  return node_->follows_paths();
}

bool Mask::renumbers() const {
  return node_->renumbers();
}

std::optional<int64_t> Mask::diffusion_block() const {
  const int64_t* block = node_->diffusion_block();
  return block != nullptr ? std::optional(*block) : std::nullopt;
}

bool operator==(const Mask& left, const Mask& right) {
  return left.node_ == right.node_ || left.to_full_text() == right.to_full_text();
}

}  // namespace grille
