#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "grille/text/tokenizer.h"
#include "text/added_token.h"

namespace grille::text {

/// An added token, or a stretch of the text between two.
struct Segment {
  ByteRange range;
  std::optional<Token> token;
};

/// Finds added tokens: the leftmost, and the longest of those that start there.
class TokenMatcher {
 public:
  void add(std::string_view spelling, const AddedToken& token);
  bool empty() const { return tokens_.empty(); }

  /// Stretches of text are never empty. A special token that overlaps `literal` stays text.
  std::vector<Segment> split(std::string_view text, std::span<const ByteRange> literal) const;

 private:
  using Node = uint32_t;  // of a trie of the spellings; the root is 0

  static uint64_t edge(Node from, char byte) { return uint64_t{from} << 8 | static_cast<uint8_t>(byte); }
  /// The longest token that starts at `begin`, or null, and where it ends.
  std::pair<const AddedToken*, size_t> longest_at(std::string_view text, size_t begin) const;

  std::bitset<256> first_bytes_;
  std::unordered_map<uint64_t, Node> edges_;
  std::unordered_map<Node, AddedToken> tokens_;
};

}  // namespace grille::text
