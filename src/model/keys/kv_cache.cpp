#include "grille/model/kv_cache.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// Of an entry in [2, kv_heads, capacity, head_dim], in bytes. `head` counts on through the values.
int64_t offset_of(const Tensor& storage, int64_t head, int64_t entry) {
  return (head * storage.extent(2) + entry) * storage.extent(3) * size_of(storage.dtype());
}

Tensor storage_like(const Tensor& storage, int64_t capacity) {
  return Tensor::empty({2, storage.extent(1), capacity, storage.extent(3)}, storage.dtype());
}

/// The two may be one.
void copy_entries(const Tensor& from, int64_t first, int64_t count, Tensor& to, int64_t at) {
  for (int64_t head = 0; head < 2 * to.extent(1) && count > 0; ++head)
    std::memmove(&to.bytes()[offset_of(to, head, at)], &from.bytes()[offset_of(from, head, first)],
                 offset_of(to, 0, count));
}

Heads first_entries(Tensor& storage, KvCache::Part part, int64_t count) {
  const Shape& shape = storage.shape();
  const int64_t row_bytes = offset_of(storage, 0, 1);
  if (row_bytes % 4 != 0) fail("cache: a head of {} numbers in bf16 is no whole number of floats.", shape[3]);
  std::byte* first =
      storage.bytes().data() + offset_of(storage, part == KvCache::Part::keys ? 0 : shape[1], 0);
  Heads heads = Heads::packed(reinterpret_cast<float*>(first), 1, shape[1], shape[2], row_bytes / 4);
  heads.length = count;
  heads.dim = shape[3];
  return heads;
}

constexpr int64_t spare_entries = 64;

/// Rounds to the nearest, and ties to even.
void narrow(std::span<const float> values, DType dtype, std::byte* to) {
  if (dtype == DType::f32) return void(std::memcpy(to, values.data(), values.size_bytes()));
  for (size_t index = 0; index < values.size(); ++index) {
    const auto bits = std::bit_cast<uint32_t>(values[index]);
    const uint16_t own = std::isnan(values[index]) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    std::memcpy(to + 2 * index, &own, 2);
  }
}

}  // namespace

KvCache::KvCache(const ModelConfig& config, CountPositions counting, DType dtype)
    : layers_(config.layers, {Tensor::empty({2, config.kv_heads, 0, config.head_dim}, dtype)}),
      counting_(counting),
      prefix_tokens_(config.prefix_tokens) {
  if (dtype == DType::f16) fail("cache: its type is f32 or bf16.");
  if (counting == CountPositions::in_cache && !config.counts_in_cache)
    fail(
        "cache: positions can be counted in the cache only with RoPE or ALiBi, and without StableMask or "
        "URPE.");
}

bool KvCache::fits(const ModelConfig& config) const {
  return std::ssize(layers_) == config.layers && prefix_tokens_ == config.prefix_tokens &&
         layers_[0].storage.extent(1) == config.kv_heads && layers_[0].storage.extent(3) == config.head_dim &&
         (config.counts_in_cache || counting_ == CountPositions::in_text);
}

void KvCache::Layer::unshare() {
  if (shared_entries == 0) return;
  Tensor all = storage_like(storage, std::ssize(positions) + spare_entries);
  copy_entries(shared, 0, shared_entries, all, 0);
  copy_entries(storage, 0, own_entries(), all, shared_entries);
  storage = std::move(all);
  shared = {};
  shared_entries = 0;
}

KvCache KvCache::fork() {
  for (Layer& layer : layers_) {
    if (layer.own_entries() > 0) {
      layer.unshare();
      layer.shared = layer.storage;
      layer.shared_entries = std::ssize(layer.positions);
    }
    layer.storage = storage_like(layer.storage, 0);
  }
  return *this;
}

KvCache KvCache::path(std::span<const int64_t> tokens) const {
  std::vector<KeyRange> entries;
  append_keys(entries, {0, has_started_ ? prefix_tokens_ : 0});
  int64_t least = 0;
  for (const int64_t token : tokens) {
    if (token < least || token >= length_) fail("cache: a path must rise through its {} tokens.", length_);
    least = token + 1;
    append_keys(entries, {prefix_tokens_ + token, prefix_tokens_ + least});
  }
  KvCache result = *this;
  result.length_ = std::ssize(tokens);
  result.settled_ = 0;
  for (Layer& layer : result.layers_) {
    if (key_count(layer.held) != length_) fail("cache: it has dropped tokens, so it has no path of them.");
    layer.unshare();
    Layer own{storage_like(layer.storage, key_count(entries) + spare_entries)};
    for (const auto& [begin, end] : entries) {
      copy_entries(layer.storage, begin, end - begin, own.storage, std::ssize(own.positions));
      own.positions.insert(own.positions.end(), layer.positions.begin() + begin,
                           layer.positions.begin() + end);
    }
    append_keys(own.held, {0, result.length_});
    layer = std::move(own);
  }
  return result;
}

void KvCache::truncate(int64_t length) {
  if (length < 0 || length > length_) fail("cache: it holds {} tokens and cannot keep {}.", length_, length);
  if (length < settled_)
    fail("cache: its first {} tokens are settled, so it cannot go back to {}.", settled_, length);
  for (Layer& layer : layers_) {
    layer.positions.resize(layer.positions.size() - (length_ - length));
    if (length == length_) continue;
    layer.shared_entries = std::min(layer.shared_entries, std::ssize(layer.positions));
    layer.held.back().end = length;
    if (layer.held.back().begin == length) layer.held.pop_back();
  }
  length_ = length;
}

void KvCache::settle(int64_t length, std::span<const Mask> masks) {
  if (length < settled_ || length > length_)
    fail("cache: it can settle from {} to {} tokens, not {}.", settled_, length_, length);
  if (masks.size() != 1 && masks.size() != layers_.size())
    fail("cache: there are {} masks for {} layers.", masks.size(), layers_.size());
  settled_ = length;
  for (size_t index = 0; index < layers_.size(); ++index) {
    Layer& layer = layers_[index];
    std::vector<KeyRange> wanted = keys_still_needed(masks[index % masks.size()], length, layer.held);
    const int64_t spare = key_count(layer.held) - key_count(wanted);
    if (spare > 0 && (counting_ == CountPositions::in_cache || 4 * spare >= key_count(layer.held)))
      keep_only(layer, std::move(wanted));
  }
}

void KvCache::keep_only(Layer& layer, std::vector<KeyRange> wanted) const {
  layer.unshare();
  int64_t to = prefix_tokens_;
  int64_t passed = prefix_tokens_;  // the entries before `source`
  auto source = layer.held.begin();
  for (const KeyRange& range : wanted) {
    for (; source->end < range.end; ++source) passed += source->end - source->begin;
    const int64_t from = passed + range.begin - source->begin;
    const int64_t count = range.end - range.begin;
    if (from > to) copy_entries(layer.storage, from, count, layer.storage, to);
    if (counting_ == CountPositions::in_text)
      std::memmove(&layer.positions[to], &layer.positions[from], count * sizeof(int64_t));
    to += count;
  }
  layer.positions.resize(to);
  layer.held = std::move(wanted);
}

void KvCache::extend(std::span<const int64_t> positions) {
  is_torn_ = true;
  const int64_t tokens = std::ssize(positions) - (has_started_ ? 0 : prefix_tokens_);
  for (Layer& layer : layers_) {
    const int64_t capacity = layer.storage.extent(2);
    if (const int64_t needed = layer.own_entries() + std::ssize(positions); needed > capacity) {
      Tensor larger = storage_like(layer.storage, std::max(needed + spare_entries, capacity + capacity / 2));
      copy_entries(layer.storage, 0, layer.own_entries(), larger, 0);
      layer.storage = std::move(larger);
    }
    const int64_t before = std::ssize(layer.positions);
    layer.positions.insert(layer.positions.end(), positions.begin(), positions.end());
    if (counting_ == CountPositions::in_cache)
      std::iota(layer.positions.begin() + before, layer.positions.end(), before);
    append_keys(layer.held, {length_, length_ + tokens});
  }
  length_ += tokens;
  has_started_ = true;
}

void KvCache::store(int64_t layer, ConstMatrix keys, ConstMatrix values) {
  Tensor& storage = layers_[layer].storage;
  const int64_t heads = storage.extent(1);
  const int64_t dim = storage.extent(3);
  check_alike("cache", keys, {nullptr, std::min(keys.rows, layers_[layer].own_entries()), heads * dim});
  check_alike("cache", keys, values);
  for (int64_t head = 0; head < 2 * heads; ++head) {
    const ConstMatrix own = (head < heads ? keys : values).slice_columns(head % heads * dim, dim);
    for (int64_t row = 0; row < own.rows; ++row)
      narrow(row_of(own, row), dtype(),
             &storage.bytes()[offset_of(storage, head, layers_[layer].own_entries() - own.rows + row)]);
  }
}

void KvCache::read(int64_t layer, Part part, Matrix out) const {
  const Layer& own = layers_[layer];
  const int64_t heads = own.storage.extent(1);
  const int64_t dim = own.storage.extent(3);
  check_alike("cache", out, {nullptr, entries(layer), heads * dim});
  for (int64_t head = 0; head < heads; ++head) {
    const Matrix columns = out.slice_columns(head * dim, dim);
    for_rows(columns, [&](int64_t row) {
      const Tensor& storage = row < own.shared_entries ? own.shared : own.storage;
      const int64_t entry = row < own.shared_entries ? row : row - own.shared_entries;
      widen(dtype(), &storage.bytes()[offset_of(storage, (part == Part::keys ? 0 : heads) + head, entry)],
            row_of(columns, row));
    });
  }
}

Heads KvCache::whole(int64_t layer, Part part) {
  if (dtype() != DType::f32) fail("cache: it holds {}, not f32.", to_string(dtype()));
  layers_[layer].unshare();
  return first_entries(layers_[layer].storage, part, entries(layer));
}

std::pair<ConstHeads, ConstHeads> KvCache::shared_and_own(int64_t layer, Part part) {
  Layer& own = layers_[layer];
  return {own.shared_entries == 0 ? Heads() : first_entries(own.shared, part, own.shared_entries),
          first_entries(own.storage, part, own.own_entries())};
}

const Rotation& KvCache::rotation(std::span<const float> frequencies, int64_t count) {
  std::vector<float> key(frequencies.begin(), frequencies.end());
  if (const auto known = rotations_.find(key); known != rotations_.end() && known->second.tokens() >= count)
    return known->second;
  std::vector<int64_t> positions(2 * count);
  std::iota(positions.begin(), positions.end(), 0);
  return rotations_.insert_or_assign(std::move(key), Rotation(frequencies, positions)).first->second;
}

}  // namespace grille
