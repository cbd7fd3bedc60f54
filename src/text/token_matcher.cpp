#include "text/token_matcher.h"

#include <algorithm>

#include "offered/core/utf8.h"
#include "offered/text/unicode.h"

namespace grille::text {
namespace {

bool touches_word(std::string_view text, ByteRange range) {
  return (range.begin > 0 && is_word_character(character_before(text, range.begin))) ||
         (range.end < text.size() && is_word_character(character_at(text, range.end)));
}

bool overlaps(ByteRange range, std::span<const ByteRange> others) {
  return std::ranges::any_of(others, [&](ByteRange other) {
    return std::max(range.begin, other.begin) < std::min(range.end, other.end);
  });
}

}  // namespace

void TokenMatcher::add(std::string_view spelling, const AddedToken& token) {
  if (spelling.empty()) return;
  first_bytes_.set(static_cast<uint8_t>(spelling[0]));
  Node node = 0;
  for (const char byte : spelling)
    node = edges_.try_emplace(edge(node, byte), edges_.size() + 1).first->second;
  tokens_.try_emplace(node, token);
}

std::pair<const AddedToken*, size_t> TokenMatcher::longest_at(std::string_view text, size_t begin) const {
  std::pair<const AddedToken*, size_t> longest{nullptr, begin + 1};
  if (!first_bytes_[static_cast<uint8_t>(text[begin])]) return longest;
  Node node = 0;
  for (size_t position = begin; position < text.size(); ++position) {
    const auto next = edges_.find(edge(node, text[position]));
    if (next == edges_.end()) break;
    node = next->second;
    if (const auto token = tokens_.find(node); token != tokens_.end())
      longest = {&token->second, position + 1};
  }
  return longest;
}

std::vector<Segment> TokenMatcher::split(std::string_view text, std::span<const ByteRange> literal) const {
  std::vector<Segment> segments;
  size_t taken = 0;
  size_t stripped_to = 0;  // spares a run of white-space tokens from each scanning the rest of the run
  for (size_t position = empty() ? text.size() : 0; position < text.size();) {
    const auto [token, end] = longest_at(text, position);
    ByteRange range{position, end};
    position = end;
    if (token == nullptr) continue;
    if (token->special && overlaps(range, literal)) continue;
    if (token->single_word && touches_word(text, range)) continue;
    if (token->strip_left) range.begin = std::max(spaces_begin(text, range.begin, taken), taken);
    if (token->strip_right) range.end = stripped_to = spaces_end(text, std::max(range.end, stripped_to));
    if (range.begin > taken) segments.push_back({{taken, range.begin}});
    if (range.begin < range.end) segments.push_back({range, token->id});
    taken = range.end;
  }
  if (taken < text.size()) segments.push_back({{taken, text.size()}});
  return segments;
}

}  // namespace grille::text
