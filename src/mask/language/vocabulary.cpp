#include "mask/language/vocabulary.h"

#include "grille/mask/masks.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille::masks {
namespace {

using List = std::vector<Value>;

template <class Type>
const Type& expect(const Call& call, const Value& value, std::string_view what) {
  if (const auto* content = std::get_if<Type>(&value.content)) return *content;
  throw MaskSyntaxError(call.text, value.offset, fmt::format("expected {}.", what));
}

int64_t number(const Call& call, size_t index) {
  return expect<int64_t>(call, call.arguments[index], "a whole number");
}

bool is_list(const Value& value) {
  return std::holds_alternative<List>(value.content);
}

/// With `flags`, true and false count as 1 and 0.
std::vector<int64_t> numbers(const Call& call, const Value& value, bool flags = false) {
  std::vector<int64_t> result;
  for (const Value& item : expect<List>(call, value, "a list of whole numbers, such as [1, 2]")) {
    const bool* flag = flags ? std::get_if<bool>(&item.content) : nullptr;
    result.push_back(flag != nullptr ? int64_t{*flag} : expect<int64_t>(call, item, "a whole number"));
  }
  return result;
}

Lists lists(const Call& call, size_t index = 0, bool flags = false) {
  const List& items = expect<List>(call, call.arguments[index], "a list, such as [1, 2]");
  if (items.empty() || !is_list(items[0])) return numbers(call, call.arguments[index], flags);
  return map_to_vector(items, [&](const Value& item) { return numbers(call, item, flags); });
}

std::array<int64_t, 2> sides(const Call& call, size_t index) {
  const std::vector<int64_t> both = numbers(call, call.arguments[index]);
  if (both.size() != 2)
    throw MaskSyntaxError(call.text, call.arguments[index].offset, "expected [height, width].");
  return {both[0], both[1]};
}

void fill_array(const Call& call, const Value& value, size_t axis, BoolArray& array) {
  const List& items = expect<List>(call, value, "a list");
  if (std::ssize(items) != array.shape[axis]) {
    throw MaskSyntaxError(call.text, value.offset,
                          fmt::format("expected {} entries, like the first row.", array.shape[axis]));
  }
  if (axis + 1 < array.shape.size()) {
    for (const Value& item : items) fill_array(call, item, axis + 1, array);
    return;
  }
  const std::vector<int64_t> flags = numbers(call, value, true);
  for (size_t key = 0; key < flags.size(); ++key) {
    if (flags[key] != 0 && flags[key] != 1)
      throw MaskSyntaxError(call.text, items[key].offset, "expected 0 or 1.");
    array.values.push_back(static_cast<uint8_t>(flags[key]));
  }
}

Mask build_matrix(const Call& call) {
  const Value& source = call.arguments[0];
  if (!is_list(source)) {
    const auto& file = expect<std::string>(call, source, "a file name in quotes, or rows of 0 and 1");
    if (!call.load_array) fail("matrix: no loader was given for \"{}\". Pass one to parse_mask.", file);
    return matrix(call.load_array(file), file);
  }
  BoolArray array;
  for (const Value* first = &source; first != nullptr && is_list(*first);) {
    const List& items = std::get<List>(first->content);
    array.shape.push_back(std::ssize(items));
    first = items.empty() ? nullptr : items.data();
  }
  fill_array(call, source, 0, array);
  return matrix(array);
}

std::vector<Mask> masks_in(const Call& call, const Value& value) {
  const List& items = expect<List>(call, value, "a list of masks, such as [causal, full]");
  return map_to_vector(items, [&](const Value& item) { return expect<Mask>(call, item, "a mask"); });
}

Mask build_documents(const Call& call) {
  const Value& inner = call.arguments[1];
  if (is_list(inner)) return documents_with(lists(call), masks_in(call, inner));
  return documents(lists(call), inner.given() ? expect<Mask>(call, inner, "a mask") : full());
}

Mask build_paths(const Call& call) {
  const Value& inner = call.arguments[1];
  return paths(lists(call), inner.given() ? expect<Mask>(call, inner, "a mask") : causal());
}

Mask build_order(const Call& call) {
  const Value& strict = call.arguments[1];
  return order(lists(call), strict.given() && expect<bool>(call, strict, "true or false"));
}

Mask build_per_head(const Call& call) {
  return per_head(masks_in(call, call.arguments[0]));
}

}  // namespace

std::span<const Word> vocabulary() {
  static const std::vector<Word> words = {
      {"full", "always", {}, 0, [](const Call&) { return full(); }},
      {"causal", "j <= i", {}, 0, [](const Call&) { return causal(); }},
      {"diagonal", "j == i", {}, 0, [](const Call&) { return diagonal(); }},
      {"window",
       "the last n keys, its own included",
       {"n"},
       1,
       [](const Call& call) { return window(number(call, 0)); }},
      {"band",
       "i - before <= j <= i + after",
       {"before", "after"},
       2,
       [](const Call& call) { return band(number(call, 0), number(call, 1)); }},
      {"dilated",
       "step divides i - j",
       {"step"},
       1,
       [](const Call& call) { return dilated(number(call, 0)); }},
      {"prefix", "j < n", {"n"}, 1, [](const Call& call) { return prefix(number(call, 0)); }},
      {"global_tokens",
       "i or j is one of the positions",
       {"positions"},
       1,
       [](const Call& call) { return global_tokens(numbers(call, call.arguments[0])); }},
      {"chunks",
       "both lie in one chunk of n",
       {"n"},
       1,
       [](const Call& call) { return chunks(number(call, 0)); }},
      {"block_causal",
       "j's block of n is not after i's",
       {"n"},
       1,
       [](const Call& call) { return block_causal(number(call, 0)); }},
      {"neighborhood",
       "j is in the patch around i, on a grid",
       {"grid", "patch"},
       2,
       [](const Call& call) { return neighborhood(sides(call, 0), sides(call, 1)); }},
      {"documents",
       "both lie in one document, where inner holds: one mask, or one for each",
       {"lengths", "inner"},
       1,
       build_documents},
      {"padding",
       "keep[j] is 1",
       {"keep"},
       1,
       [](const Call& call) { return padding(lists(call, 0, true)); }},
      {"tree",
       "j is i or an ancestor of i",
       {"parents"},
       1,
       [](const Call& call) { return tree(lists(call)); }},
      {"paths",
       "likewise, and inner holds on their depths, which are the positions",
       {"parents", "inner"},
       1,
       build_paths},
      {"order", "j's rank is not above i's", {"ranks", "strict"}, 1, build_order},
      {"columns",
       "begin[j] <= i < end[j]",
       {"begin", "end"},
       2,
       [](const Call& call) { return columns(lists(call, 0), lists(call, 1)); }},
      {"blocks",
       "inner holds on their blocks of n",
       {"n", "inner"},
       2,
       [](const Call& call) {
         return blocks(number(call, 0), expect<Mask>(call, call.arguments[1], "a mask"));
       }},
      {"block_diffusion",
       "a noised copy, then the clean text, as in BD3-LM",
       {"length", "block"},
       2,
       [](const Call& call) { return block_diffusion(number(call, 0), number(call, 1)); }},
      {"per_head", "the head's own mask holds", {"masks"}, 1, build_per_head},
      {"matrix", "rows of 0 and 1, or a .npy file, say so", {"array"}, 1, build_matrix},
  };
  return words;
}

}  // namespace grille::masks
