#include "model/keys/key_source.h"
#include "offered/core/fail.h"
#include "offered/mask/placement.h"

namespace grille {
namespace {

class CachedKeys final : public KeySource {
 public:
  CachedKeys(const Architecture& model, KvCache& cache)
      : model_(model), cache_(cache), earlier_(cache.length()) {}

  int64_t earlier_tokens() const override { return earlier_; }
  bool has_prefix() const override { return cache_.has_started(); }
  std::pair<const void*, int64_t> plan_key(int64_t layer) const override {
    return {&cache_, cache_.entries(layer)};
  }

  std::pair<Mask, int64_t> on_held_tokens(int64_t layer, const Mask& mask, int64_t count) const override {
    const int64_t held = key_count(cache_.held(layer));
    if (held == earlier_ || count == 0) return {mask, held + count};
    std::vector<KeyRange> ranges(cache_.held(layer).begin(), cache_.held(layer).end());
    append_keys(ranges, {earlier_, earlier_ + count});
    return {masks::on_held(mask, std::move(ranges)), held + count};
  }

  void check_exact(const Mask& mask, int64_t count) const override {
    if (cache_.settled() == earlier_) return;
    LookAhead ahead(mask, earlier_ + count, model_.config.heads);
    for (int64_t row = cache_.settled(); row < earlier_; ++row) {
      if (ahead.reach(row, earlier_ + count, earlier_) != earlier_)
        fail(
            "model: under this mask one of the {} cached tokens sees a new one. Truncate the cache to one of "
            "exact_cuts() and run the rest again.",
            earlier_);
    }
  }

  // Positions in a cache change as it drops tokens, so its keys are then stored unrotated.
  bool applies_rope() const override { return cache_.counting() == CountPositions::in_cache; }
  void open(std::span<const int64_t> positions) override { cache_.extend(positions); }
  void close() override { cache_.finish(); }

  void supply(Tape& tape, int64_t layer, const Rows& fresh, AttentionSpan& span) override {
    cache_.store(layer, fresh.keys, fresh.values);
    if (!span.positions.empty())
      span.positions.assign(cache_.positions(layer).begin(), cache_.positions(layer).end());
    const auto copy_of = [&](KvCache::Part part, Buffer& copy) {
      copy = tape.buffer(cache_.entries(layer), fresh.keys.columns);
      cache_.read(layer, part, copy.view);
      return Heads::side_by_side(copy.view, model_.config.kv_heads);
    };
    const std::vector<float>& frequencies = model_.layers[layer].attention.rope_frequencies;
    const bool rotates = applies_rope() && !frequencies.empty();
    const bool is_f32 = cache_.dtype() == DType::f32;
    if ((is_f32 || model_.config.head_dim % 2 == 0) && !rotates && fresh.keys.rows == 1 &&
        span.plan->queries() == 1 && !model_.layers[layer].attention.softcap &&
        span.plan->pattern(0, 0).chunk_of.empty()) {
      std::tie(span.shared_keys, span.keys) = cache_.shared_and_own(layer, KvCache::Part::keys);
      std::tie(span.shared_values, span.values) = cache_.shared_and_own(layer, KvCache::Part::values);
      span.key_type = cache_.dtype();
      return;
    }
    span.keys = is_f32 && !rotates ? cache_.keys(layer) : copy_of(KvCache::Part::keys, keys_);
    span.values = is_f32 ? cache_.values(layer) : copy_of(KvCache::Part::values, values_);
    if (!rotates) return;
    const Rotation& rotation = cache_.rotation(frequencies, span.keys.length);
    for (int64_t row = 0; row < fresh.queries.rows; ++row)
      rotation.part(span.plan->extent().position_of(0, row), 1).apply(fresh.queries.slice_rows(row, 1));
    rotation.part(0, span.keys.length).apply(keys_.view);
  }

 private:
  const Architecture& model_;
  KvCache& cache_;
  int64_t earlier_;
  Buffer keys_;
  Buffer values_;
};

}  // namespace

std::unique_ptr<KeySource> keys_from_cache(const Architecture& model, KvCache& cache) {
  if (!cache.fits(model.config)) fail("model: the cache was made for a model of another shape.");
  if (cache.is_torn()) fail("model: an earlier pass on this cache did not finish. Make a new cache.");
  if (has_transformer_xl_positions(model)) fail("model: Transformer-XL's relative positions take no cache.");
  return std::make_unique<CachedKeys>(model, cache);
}

}  // namespace grille
