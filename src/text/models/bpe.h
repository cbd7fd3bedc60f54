#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <span>
#include <string>

#include "text/byte_alphabet.h"
#include "text/models/merge_table.h"
#include "text/models/subword_model.h"

namespace grille::text {

struct BpeOptions {
  /// The piece for a character outside the vocabulary. Without one, such a character is dropped.
  std::optional<std::string> unknown;
  bool fuse_unknown = false;   // one such piece for a run of them
  bool byte_fallback = false;  // first try to spell the character as <0xNN> pieces
  bool ignore_merges = false;  // a word that is itself a piece is one token
  std::string prefix = {};     // as a SubwordModel's
  std::string suffix = {};
};

/// The piece of `merge.result` is that of `left` followed by that of `right` without its prefix. Neither is
/// empty.
struct BpeRule {
  Token left;
  Token right;
  Merge merge;
};

/// Byte-pair encoding: one token for each character, then merges in order of rank.
class Bpe final : public SubwordModel {
 public:
  /// Pieces must be valid UTF-8. Of two rules for one pair, the later holds.
  Bpe(Vocabulary vocabulary, std::span<const BpeRule> rules, BpeOptions options);

  void encode(const Word& word, std::vector<Token>& tokens) const override;

 private:
  static constexpr Token absent = -1;

  /// A piece's first and last characters, folded to 9 bits, which keeps the byte alphabet apart.
  struct Edges {
    uint16_t first = 0;
    uint16_t last = 0;
  };
  static constexpr size_t edge_limit = 512;

  size_t seam(Token left, Token right) const { return edges_[left].last * edge_limit + edges_[right].first; }
  bool has_byte_tokens(std::string_view character) const;
  Token unknown_token() const;

  BpeOptions options_;
  MergeTable merges_;
  std::array<Token, ByteAlphabet::character_limit> character_tokens_;
  std::array<Token, 256> byte_tokens_;
  std::vector<Edges> edges_;  // [id]
  /// The pairs of characters that some merge joins. No token can span any other pair, so a text is merged
  /// in short stretches even when it comes as one word.
  std::bitset<edge_limit * edge_limit> joined_seams_;
};

}  // namespace grille::text
