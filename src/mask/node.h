#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grille/mask/masks.h"
#include "offered/mask/runs.h"

namespace grille::masks {

class KeyOrder;
class SortKeys;

/// Sizes and positions stay below this, so that their sums cannot overflow.
constexpr int64_t largest_number = int64_t{1} << 60;
/// Keys and queries are counted in 32 bits.
constexpr int64_t most_tokens = int64_t{1} << 30;
/// Masks are printed, bound and destroyed by recursion.
constexpr int deepest_nesting = 200;

/// What a mask asks of its input, and what the planner may assume about it.
struct Traits {
  /// A size that the data of the mask called `source` fixes.
  struct Size {
    int64_t value = 0;
    std::string_view source;
    bool is_padding = false;  // whether no data but padding fixes it
  };

  std::optional<Size> length;
  std::optional<Size> batch;
  std::optional<Size> heads;
  bool varies_by_batch = false;
  bool varies_by_head = false;
  bool gains_from_sorting = false;
  bool follows_prompt = false;
  int depth = 0;

  /// Takes on a child's traits. Throws if no input could fit both.
  void include(const Traits& child);
};

/// One head of one batch row, and the order that its keys are stored in.
struct Frame {
  int64_t batch_row = 0;
  int64_t head = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  const KeyOrder* order = nullptr;  // null when each key's slot is its position

  /// The same head and batch row on a sequence of its own.
  Frame sequence(int64_t length) const { return {batch_row, head, length, length, nullptr}; }
};

struct Query {
  int64_t position = 0;
  int64_t row = 0;
};

/// A mask bound to a frame. It keeps scratch space, so each thread needs its own.
class Rule {
 public:
  virtual ~Rule() = default;

  /// Replaces `out` with the slots of `within` that `query` sees. `within` is never empty.
  virtual void select(Query query, RunSpan within, Runs& out) = 0;

  /// Roughly the most steps that `select` takes over all keys. `&` runs its cheapest factors first, so that
  /// the dear ones look at few keys.
  virtual int64_t cost() const = 0;

  /// As `select`, but it may keep more of `within`: it leaves out the parts of the rule that cost more than
  /// `budget`.
  void cover(Query query, int64_t budget, RunSpan within, Runs& out) {
    cost() <= budget ? select(query, within, out) : narrow(query, budget, within, out);
  }

  /// `select` on slots [begin, end), which may be none.
  void select_between(Query query, int64_t begin, int64_t end, Runs& out) {
    out.clear();
    const Run bounds{static_cast<int32_t>(begin), static_cast<int32_t>(end)};
    if (begin < end) select(query, {&bounds, 1}, out);
  }

 protected:
  /// `cover`, for a rule that costs more than the budget as a whole.
  virtual void narrow(Query /*query*/, int64_t /*budget*/, RunSpan within, Runs& out) {
    out.assign(within.begin(), within.end());
  }
};

enum class Precedence { either, both, atom };

/// `identity` tells apart masks that would print alike: files by their contents, functions by address.
enum class Spelling { text, identity };

/// What decides the positions that feed embeddings and score terms.
struct Numbering {
  explicit Numbering(int64_t keys) : starts_document(keys), is_pad(keys) {}

  /// Gives the tokens from `origin` on these parents, which count from there. Throws if they had others.
  void follow(int64_t origin, std::span<const int64_t> own);
  std::vector<int64_t> positions() const;

  std::vector<bool> starts_document;
  std::vector<bool> is_pad;
  std::vector<int64_t> parents;  // empty where each token follows the one before it
};

/// One expression of the mask language.
class Node {
 public:
  explicit Node(Traits traits = {}) : traits_(traits) {}
  virtual ~Node() = default;

  const Traits& traits() const { return traits_; }

  /// The node, and the frame's order, must outlive the rule.
  virtual std::unique_ptr<Rule> bind(const Frame& frame) const = 0;

  virtual std::string print(Spelling spelling) const = 0;
  virtual Precedence precedence() const { return Precedence::atom; }

  /// Says how keys should be sorted to bring this mask's pairs together. The frame starts at `origin`.
  virtual void suggest_order(const Frame& /*frame*/, int64_t /*origin*/, SortKeys& /*keys*/) const {}

  /// At least the keys that any query from `position` on sees, in any head.
  virtual Runs seen_from(int64_t /*position*/) const { return {{0, most_tokens}}; }

  /// The step, if this mask is `dilated`.
  virtual std::optional<int64_t> stride() const { return std::nullopt; }

  /// The ranks of the one `order` that is the mask or among its `&` factors.
  virtual const Lists* ranks() const { return nullptr; }

  /// Likewise the lengths of its `documents`, and the block of its `block_diffusion`.
  virtual const Lists* document_lengths() const { return nullptr; }
  virtual const int64_t* diffusion_block() const { return nullptr; }

  virtual bool renumbers() const { return false; }
  /// Whether it is `paths`, or has that among its `&` factors or in each of its documents.
  virtual bool follows_paths() const { return false; }
  virtual void number(int64_t /*batch_row*/, Numbering& /*numbering*/) const {}

  /// The first head that this mask is known to treat as it does `head`.
  virtual int64_t first_head_like(int64_t head) const { return traits_.varies_by_head ? head : 0; }

 private:
  Traits traits_;
};

/// An expression around one other, whose heads it treats alike.
class Wrapper : public Node {
 public:
  Wrapper(const Traits& traits, Mask inner) : Node(traits), inner_(std::move(inner)) {}
  int64_t first_head_like(int64_t head) const final { return inner_.node().first_head_like(head); }

 protected:
  Mask inner_;
};

template <class Type, class... Args>
Mask make_mask(Args&&... args) {
  return Mask(std::make_shared<const Type>(std::forward<Args>(args)...));
}

/// Throws unless `least` <= `value` <= largest_number.
void check_at_least(std::string_view mask, std::string_view what, int64_t value, int64_t least);

/// The traits of a mask whose rows cover `lengths[row]` keys, which must agree.
Traits traits_of(std::string_view mask, const Lists& lists, std::span<const int64_t> lengths);
/// The same, where each row holds one entry for a key.
Traits traits_of(std::string_view mask, const Lists& lists);

/// The keys [begin, end), as far as there can be any.
Runs keys_between(int64_t begin, int64_t end);

std::string print_list(std::span<const int64_t> values);
std::string print_lists(const Lists& lists);

}  // namespace grille::masks
