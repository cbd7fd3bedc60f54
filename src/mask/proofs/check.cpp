#include "grille/mask/check.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "mask/node.h"
#include "mask/proofs/leak.h"
#include "mask/proofs/options.h"
#include "offered/core/fail.h"

namespace grille {
namespace {

using masks::Labels;
using masks::Leak;
using masks::LeakQuestion;
using masks::no_label;
using Plans = std::vector<std::shared_ptr<const Plan>>;

constexpr int32_t no_limit = INT32_MAX;

masks::Lists ranks_of(const Mask& first, const CheckOptions& options) {
  if (options.ranks) return *options.ranks;
  const masks::Lists* own = first.node().ranks();
  if (own == nullptr)
    fail("check: the mask has no one order(...) among its & factors to take the ranks from. Give the ranks.");
  return *own;
}

Plans plan_layers(std::span<const Mask> each, const Extent& extent, int64_t layers) {
  Plans plans;
  for (int64_t layer = 0; layer < layers; ++layer) {
    const int64_t own = layer % std::ssize(each);
    const int64_t twin = own < layer ? own : std::ranges::find(each, each[own]) - each.begin();
    Extent with_heads = extent;
    with_heads.heads = each[own].heads().value_or(1);
    plans.push_back(twin < layer ? plans[twin] : std::make_shared<const Plan>(each[own], with_heads));
  }
  return plans;
}

masks::Layers flows_of(const Plans& plans, int64_t batch_row) {
  masks::Layers layers;
  for (const auto& plan : plans) {
    const size_t twin = std::ranges::find(plans, plan) - plans.begin();
    layers.push_back(twin < layers.size() ? layers[twin]
                                          : std::make_shared<const masks::Flow>(plan, batch_row));
  }
  return layers;
}

/// The questions of one batch row. A pad is neither asked about nor a token of any text.
class RowCheck {
 public:
  RowCheck(const CheckOptions& options, int64_t batch_row, masks::Layers content, masks::Layers observed)
      : options_(options),
        batch_row_(batch_row),
        content_(std::move(content)),
        observed_(std::move(observed)) {}

  /// `ranks` is empty for the next-token objective.
  std::optional<Finding> future(std::span<const int64_t> ranks) const {
    std::vector<int32_t> order(options_.length);
    std::iota(order.begin(), order.end(), 0);
    if (!ranks.empty())
      std::ranges::stable_sort(order, {}, [&](int32_t position) { return ranks[position]; });
    Labels step(order.size());  // tied tokens share one
    for (int32_t place = 1; place < options_.length; ++place) {
      step[order[place]] =
          !ranks.empty() && ranks[order[place]] == ranks[order[place - 1]] ? step[order[place - 1]] : place;
    }
    LeakQuestion question = among_tokens(step);
    for (int32_t& limit : question.limits) limit -= !ranks.empty() && limit != no_limit ? 1 : 0;
    for (int64_t place = 0; place < options_.unscored; ++place) question.limits[order[place]] = no_limit;
    if (options_.unscored_in_documents) {
      auto first = question.limits.begin();
      for (size_t index = 0; const int64_t length : options_.documents->row(batch_row_)) {
        std::fill_n(first, options_.unscored_in_documents->row(batch_row_)[index++], no_limit);
        first += length;
      }
    }
    const std::optional<Leak> leak = masks::find_leak(content_, observed_, question);
    if (!leak) return std::nullopt;
    const int64_t target = leak->path.front().reader + (ranks.empty() ? 1 : 0);
    return finding("future", *leak,
                   leak->path.back().key == target ? "its target"
                   : ranks.empty()                 ? "a later token"
                                                   : "a token not yet given");
  }

  /// A noised token may reach the noised blocks up to its own, and the clean ones before that.
  std::optional<Finding> denoising() const {
    const int64_t half = options_.length / 2;
    Labels step(options_.length);
    for (int64_t position = 0; position < options_.length; ++position)
      step[position] = static_cast<int32_t>(2 * (position % half / *options_.block) + position / half);
    LeakQuestion question = among_tokens(step);
    std::fill(question.limits.begin() + half, question.limits.end(), no_limit);
    std::fill_n(question.limits.begin(), options_.unscored, no_limit);
    const std::optional<Leak> leak = masks::find_leak(content_, observed_, question);
    if (!leak) return std::nullopt;
    return finding(
        "future", *leak,
        leak->path.back().key == leak->path.front().reader + half ? "its target" : "a token not yet given");
  }

  std::optional<Finding> packing() const {
    Labels document;
    for (const int64_t length : options_.documents->row(batch_row_))
      document.insert(document.end(), length, static_cast<int32_t>(document.size()));
    std::optional<Leak> leak = in_either_stream(among_tokens(document));
    for (int32_t& start : document) start = -start;
    merge(leak, in_either_stream(among_tokens(document)));
    return leak ? std::optional(finding("packing", *leak, "another document")) : std::nullopt;
  }

  std::optional<Finding> padding() const {
    LeakQuestion question = among_tokens(Labels(options_.length, 0));
    std::ranges::replace(question.tokens, no_label, 1);
    const std::optional<Leak> leak = in_either_stream(question);
    return leak ? std::optional(finding("padding", *leak, "a pad")) : std::nullopt;
  }

 private:
  std::optional<Leak> in_either_stream(const LeakQuestion& question) const {
    std::optional<Leak> leak = masks::find_leak(content_, content_, question);
    if (observed_ != content_) merge(leak, masks::find_leak(content_, observed_, question));
    return leak;
  }

  static void merge(std::optional<Leak>& leak, std::optional<Leak> other) {
    if (leak && other) {
      std::transform(leak->positions.begin(), leak->positions.end(), other->positions.begin(),
                     other->positions.begin(), std::logical_or());
      if (leak->path.size() < other->path.size()) other->path = leak->path;
    }
    if (other) leak = std::move(other);
  }

  /// No token may reach one with a higher label than its own.
  LeakQuestion among_tokens(const Labels& labels) const {
    LeakQuestion question{labels, labels};
    for (int64_t position = 0; options_.padding && position < options_.length; ++position) {
      if (options_.padding->row(batch_row_)[position] != 0) continue;
      question.tokens[position] = no_label;
      question.limits[position] = no_limit;
    }
    return question;
  }

  Finding finding(const char* name, const Leak& leak, std::string_view reached) const {
    const int64_t count = std::ranges::count(leak.positions, true);
    std::string message =
        fmt::format("{} {} {}: position {}", count,
                    count == 1 ? "position has a leak, to" : "positions have a leak. One is to", reached,
                    leak.path[0].reader);
    for (const Hop& hop : leak.path) {
      message += fmt::format("{} {} in layer {}", &hop == leak.path.data() ? " reads" : ", which read",
                             hop.key, hop.layer);
      if (hop.head > 0) message += fmt::format(" (head {})", hop.head);
    }
    return {name, message + ".", batch_row_, count, leak.path};
  }

  const CheckOptions& options_;
  int64_t batch_row_;
  masks::Layers content_;
  masks::Layers observed_;
};

std::optional<VisiblePair> any_pair(const Mask& mask, const Extent& extent) {
  const Plan plan(mask, extent);
  for (int64_t plane = 0; plane < extent.batch * extent.heads; ++plane) {
    const Pattern& pattern = plan.pattern(plane / extent.heads, plane % extent.heads);
    for (const Pattern::Tile& tile : pattern.tiles) {
      if (tile.first_segment == tile.end_segment) continue;
      const Pattern::Segment& segment = pattern.segments[tile.first_segment];
      const int32_t row =
          tile.first_row +
          (segment.first_word < 0 ? 0 : std::countr_zero(pattern.row_bits[segment.first_word]));
      return VisiblePair{plane / extent.heads, plane % extent.heads,
                         pattern.query_at.empty() ? row : pattern.query_at[row],
                         pattern.key_at.empty() ? segment.begin : pattern.key_at[segment.begin]};
    }
  }
  return std::nullopt;
}

// One head or batch row of a function says nothing of the others.
void check_sizes_are_known(const masks::Traits& traits, bool knows_batch) {
  if ((traits.varies_by_head && !traits.heads) || (traits.varies_by_batch && !knows_batch)) {
    fail("check: the mask's function may differ among heads or batch rows. Give its array instead.");
  }
}

MaskReport check_settled(std::span<const Mask> masks, const CheckOptions& options) {
  std::vector<Mask> query_masks;
  std::optional<masks::Lists> ranks;
  // Everything with data must fit the length and one batch.
  std::vector<Mask> parts(masks.begin(), masks.end());
  if (options.documents) parts.push_back(masks::documents(*options.documents));
  if (options.padding) parts.push_back(masks::padding(*options.padding));
  if (options.objective == Objective::permutation) {
    const Mask earlier = parts.emplace_back(masks::order(ranks.emplace(ranks_of(masks[0], options)), true));
    for (const Mask& mask : masks)
      query_masks.push_back(options.query_mask ? *options.query_mask : mask & earlier);
    parts.push_back(query_masks[0]);
  }
  const auto batched = std::ranges::find_if(parts, [](const Mask& part) { return part.batch().has_value(); });
  const Extent extent{options.length, options.length, batched == parts.end() ? 1 : *batched->batch()};
  for (const Mask& part : parts) {
    check_sizes_are_known(part.node().traits(), batched != parts.end());
    part.check({extent.queries, extent.keys, extent.batch, part.heads().value_or(1)});
  }

  const Plans content_plans = plan_layers(masks, extent, options.layers);
  const Plans query_plans = ranks ? plan_layers(query_masks, extent, options.layers) : Plans();
  MaskReport report;
  if (masks::scores_any(options)) report.checked.emplace_back("future");
  if (options.documents) report.checked.emplace_back("packing");
  if (options.padding) report.checked.emplace_back("padding");
  for (int64_t row = 0; row < extent.batch; ++row) {
    const masks::Layers content = flows_of(content_plans, row);
    const RowCheck own(options, row, content, ranks ? flows_of(query_plans, row) : content);
    for (std::optional<Finding> finding :
         {options.block ? own.denoising()
                        : own.future(ranks ? std::span(ranks->row(row)) : std::span<const int64_t>()),
          options.documents ? own.packing() : std::nullopt, options.padding ? own.padding() : std::nullopt}) {
      if (finding && extent.batch > 1) finding->message.insert(0, fmt::format("In batch row {}, ", row));
      if (finding && finding->check == "future" && !options.block && masks[0].diffusion_block())
        finding->message += " This mask is for the objective diffusion.";
      if (finding) report.findings.push_back(std::move(*finding));
    }
    report.facts.push_back(masks::find_facts(content, options.length));
  }
  return report;
}

}  // namespace

MaskReport check(std::span<const Mask> masks, const CheckOptions& options) {
  const CheckOptions settled = masks::settled_options(masks, options);
  return check_settled(masks::laid_over_prompts(masks, settled), settled);
}

std::string_view Comparison::relation() const {
  if (only_first) return only_second ? "different" : "contains";
  return only_second ? "contained" : "equal";
}

Comparison compare(const Mask& first, const Mask& second, int64_t length) {
  const Mask only_first = first & ~second;
  check_sizes_are_known(only_first.node().traits(), only_first.batch().has_value());
  const Extent extent{length, length, only_first.batch().value_or(1), only_first.heads().value_or(1)};
  return {any_pair(only_first, extent), any_pair(second & ~first, extent)};
}

}  // namespace grille
