#include "mask/kinds/shifted.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

// Every document's edge is a barrier to sorting, so its keys keep its range of slots.
class DocumentsRule final : public Rule {
 public:
  DocumentsRule(const Frame& frame, std::span<const int32_t> edges, const Node& inner)
      : frame_(frame), edges_(edges), inner_(inner) {
    Run longest;
    for (size_t next = 1; next < edges.size(); ++next) {
      if (edges[next] - edges[next - 1] > longest.end - longest.begin)
        longest = {edges[next - 1], edges[next]};
    }
    if (longest.end == 0) return;
    enter(longest.begin);
    cost_ = rule_->cost();
  }

  void select(Query query, RunSpan within, Runs& out) override { narrow(query, INT64_MAX, within, out); }
  int64_t cost() const override { return cost_; }

 private:
  void narrow(Query query, int64_t budget, RunSpan within, Runs& out) override {
    out.clear();
    if (query.position < 0 || query.position >= frame_.keys) return;
    if (query.position < document_.begin || query.position >= document_.end) enter(query.position);
    select_shifted(*rule_, query.position, document_, within, scratch_, out, budget);
  }

  // Queries come document by document, so one bound rule at a time is enough.
  void enter(int64_t position) {
    const auto end = std::ranges::upper_bound(edges_, position);
    document_ = {*(end - 1), *end};
    Frame own = frame_.sequence(document_.end - document_.begin);
    if (frame_.order != nullptr)
      own.order = &order_.emplace(frame_.order->part(document_.begin, document_.end));
    rule_ = inner_.bind(own);
  }

  Frame frame_;
  std::span<const int32_t> edges_;
  const Node& inner_;
  int64_t cost_ = 0;  // in the longest document
  Run document_;
  std::optional<KeyOrder> order_;
  std::unique_ptr<Rule> rule_;
  Runs scratch_;
};

class Documents final : public Wrapper {
 public:
  Documents(const Traits& traits, Lists lengths, Mask inner)
      : Wrapper(traits, std::move(inner)), lengths_(std::move(lengths)) {
    for (const auto& row : lengths_.rows) {
      std::vector<int32_t>& edges = edges_.emplace_back(1, 0);
      for (const int64_t length : row) {
        if (length > 0) edges.push_back(edges.back() + static_cast<int32_t>(length));
      }
    }
  }

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<DocumentsRule>(frame, edges(frame.batch_row), inner_.node());
  }

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    const std::span<const int32_t> own = edges(frame.batch_row);
    for (size_t next = 1; next < own.size(); ++next) {
      keys.add_barrier(origin + own[next]);
      inner_.node().suggest_order(frame.sequence(own[next] - own[next - 1]), origin + own[next - 1], keys);
    }
  }

  Runs seen_from(int64_t position) const override {
    int64_t first = position;
    for (const std::vector<int32_t>& own : edges_)
      first = std::min<int64_t>(first, *(std::ranges::upper_bound(own, position) - 1));
    return keys_between(first, most_tokens);
  }

  bool renumbers() const override { return true; }
  bool follows_paths() const override { return inner_.follows_paths(); }

  void number(int64_t batch_row, Numbering& numbering) const override {
    const std::span<const int32_t> own = edges(batch_row);
    for (const int32_t start : own.first(own.size() - 1)) numbering.starts_document[start] = true;
    if (!follows_paths()) return;
    Numbering each(*inner_.length());
    inner_.node().number(batch_row, each);
    for (const int32_t start : own.first(own.size() - 1)) numbering.follow(start, each.parents);
  }

  std::string print(Spelling spelling) const override {
    const std::string inner = inner_.node().print(spelling);
    return fmt::format("documents({}{})", print_lists(lengths_), inner == "full" ? "" : ", " + inner);
  }

 private:
  std::span<const int32_t> edges(int64_t batch_row) const { return edges_[lengths_.per_row ? batch_row : 0]; }

  Lists lengths_;
  std::vector<std::vector<int32_t>> edges_;  // for each row: 0, then where each document ends
};

}  // namespace

Mask documents(Lists lengths, const Mask& inner) {
  Traits inner_traits = inner.node().traits();
  std::vector<int64_t> totals;
  for (const auto& row : lengths.rows) {
    int64_t& total = totals.emplace_back(0);
    for (const int64_t length : row) {
      check_at_least("documents", "a length", length, 0);
      total += length;
      if (total > most_tokens) fail("documents: the lengths add up to more than 2^30.");
      if (inner_traits.length && length > 0 && length != inner_traits.length->value) {
        fail("documents: the inner {} covers {} keys but a document has {}. Its data must fit each document.",
             inner_traits.length->source, inner_traits.length->value, length);
      }
    }
  }
  Traits traits = traits_of("documents", lengths, totals);
  inner_traits.length.reset();
  traits.include(inner_traits);
  return make_mask<Documents>(traits, std::move(lengths), inner);
}

}  // namespace grille::masks
