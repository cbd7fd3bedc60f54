#include "mask/kinds/shifted.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille::masks {
namespace {

/// The documents of a batch row that are not empty.
struct DocumentRow {
  std::vector<int32_t> edges = {0};  // then where each ends
  std::vector<const Node*> inners;
};

// Every document's edge is a barrier to sorting, so its keys keep its range of slots.
class DocumentsRule final : public Rule {
 public:
  DocumentsRule(const Frame& frame, const DocumentRow& row)
      : frame_(frame), edges_(row.edges), inners_(row.inners) {
    Run longest;
    for (size_t next = 1; next < edges_.size(); ++next) {
      if (edges_[next] - edges_[next - 1] > longest.end - longest.begin)
        longest = {edges_[next - 1], edges_[next]};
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
    rule_ = inners_[end - edges_.begin() - 1]->bind(own);
  }

  Frame frame_;
  std::span<const int32_t> edges_;
  std::span<const Node* const> inners_;
  int64_t cost_ = 0;  // in the longest document
  Run document_;
  std::optional<KeyOrder> order_;
  std::unique_ptr<Rule> rule_;
  Runs scratch_;
};

class Documents final : public Node {
 public:
  /// There is one of `inners` for all documents, or one for each.
  Documents(const Traits& traits, Lists lengths, std::vector<Mask> inners)
      : Node(traits), lengths_(std::move(lengths)), inners_(std::move(inners)) {
    for (const auto& row : lengths_.rows) {
      DocumentRow& own = rows_.emplace_back();
      for (size_t index = 0; index < row.size(); ++index) {
        if (row[index] == 0) continue;
        own.edges.push_back(own.edges.back() + static_cast<int32_t>(row[index]));
        own.inners.push_back(&inners_[index % inners_.size()].node());
      }
    }
  }

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<DocumentsRule>(frame, row_of(frame.batch_row));
  }

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    const auto& [edges, inners] = row_of(frame.batch_row);
    for (size_t index = 0; index < inners.size(); ++index) {
      keys.add_barrier(origin + edges[index + 1]);
      inners[index]->suggest_order(frame.sequence(edges[index + 1] - edges[index]), origin + edges[index],
                                   keys);
    }
  }

  Runs seen_from(int64_t position) const override {
    int64_t first = position;
    for (const DocumentRow& row : rows_)
      first = std::min<int64_t>(first, *(std::ranges::upper_bound(row.edges, position) - 1));
    return keys_between(first, most_tokens);
  }

  const Lists* document_lengths() const override { return &lengths_; }
  bool renumbers() const override { return true; }
  bool follows_paths() const override { return inners_[0].follows_paths(); }

  int64_t first_head_like(int64_t head) const override {
    return inners_.size() == 1 ? inners_[0].node().first_head_like(head) : Node::first_head_like(head);
  }

  void number(int64_t batch_row, Numbering& numbering) const override {
    const auto& [edges, inners] = row_of(batch_row);
    for (size_t index = 0; index < inners.size(); ++index) numbering.starts_document[edges[index]] = true;
    for (size_t index = 0; index < inners.size() && follows_paths(); ++index) {
      Numbering each(edges[index + 1] - edges[index]);
      inners[index]->number(batch_row, each);
      numbering.follow(edges[index], each.parents);
    }
  }

  std::string print(Spelling spelling) const override {
    const auto inners =
        map_to_vector(inners_, [&](const Mask& inner) { return inner.node().print(spelling); });
    if (inners.size() > 1)
      return fmt::format("documents({}, [{}])", print_lists(lengths_), fmt::join(inners, ", "));
    return fmt::format("documents({}{})", print_lists(lengths_), inners[0] == "full" ? "" : ", " + inners[0]);
  }

 private:
  const DocumentRow& row_of(int64_t batch_row) const { return rows_[lengths_.per_row ? batch_row : 0]; }

  Lists lengths_;
  std::vector<Mask> inners_;
  std::vector<DocumentRow> rows_;
};

Mask make_documents(Lists lengths, std::vector<Mask> inners) {
  std::vector<int64_t> totals;
  for (const auto& row : lengths.rows) {
    int64_t& total = totals.emplace_back(0);
    for (size_t index = 0; index < row.size(); ++index) {
      const int64_t length = row[index];
      check_at_least("documents", "a length", length, 0);
      total += length;
      if (total > most_tokens) fail("documents: the lengths add up to more than 2^30.");
      const std::optional<Traits::Size>& own = inners[index % inners.size()].node().traits().length;
      if (own && length > 0 && length != own->value) {
        fail("documents: the inner {} covers {} keys but a document has {}. Its data must fit each document.",
             own->source, own->value, length);
      }
    }
  }
  Traits traits = traits_of("documents", lengths, totals);
  for (const Mask& inner : inners) {
    Traits own = inner.node().traits();
    own.length.reset();
    traits.include(own);
    if (inner.follows_paths() != inners[0].follows_paths())
      fail("documents: either all its masks are paths, or none is.");
  }
  return make_mask<Documents>(traits, std::move(lengths), std::move(inners));
}

}  // namespace

Mask documents(Lists lengths, const Mask& inner) {
  return make_documents(std::move(lengths), {inner});
}

Mask documents_with(Lists lengths, std::vector<Mask> inners) {
  for (const auto& row : lengths.rows) {
    if (inners.empty() || row.size() != inners.size())
      fail("documents: there are {} masks for {} documents.", inners.size(), row.size());
  }
  return make_documents(std::move(lengths), std::move(inners));
}

}  // namespace grille::masks
