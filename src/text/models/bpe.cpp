#include "text/models/bpe.h"

#include <algorithm>

#include "offered/core/utf8.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::text {

Bpe::Bpe(Vocabulary vocabulary, std::span<const BpeRule> rules, BpeOptions options)
    : SubwordModel(std::move(vocabulary)),
      options_(std::move(options)),
      merges_(rules.size()),
      edges_(vocabulary_.id_limit()) {
  prefix_ = options_.prefix;
  suffix_ = options_.suffix;
  if (options_.unknown) unknown_ = vocabulary_.find(*options_.unknown).value_or(absent);
  for (char32_t character = 0; character < character_tokens_.size(); ++character) {
    std::string piece;
    io::append_character(piece, character);
    character_tokens_[character] = vocabulary_.find(piece).value_or(absent);
  }
  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    byte_tokens_[byte] =
        options_.byte_fallback ? vocabulary_.find(byte_piece(byte)).value_or(absent) : absent;
  }
  for (Token token = 0; token < vocabulary_.id_limit(); ++token) {
    const std::string_view piece = vocabulary_.piece(token).value_or("");
    if (piece.empty()) continue;
    edges_[token].first = character_at(piece, 0) % edge_limit;
    edges_[token].last = character_before(piece, piece.size()) % edge_limit;
  }
  for (const BpeRule& rule : rules) {
    merges_.set(rule.left, rule.right, rule.merge);
    joined_seams_.set(seam(rule.left, rule.right));
  }
}

void Bpe::encode(const Word& word, std::vector<Token>& tokens) const {
  if (const auto whole = options_.ignore_merges ? vocabulary_.find(word.text) : std::nullopt) {
    tokens.push_back(*whole);
    return;
  }
  size_t unmerged = tokens.size();
  const auto add = [&](Token token) {
    if (tokens.size() > unmerged && !joined_seams_[seam(tokens.back(), token)]) {
      merges_.apply(tokens, unmerged);
      unmerged = tokens.size();
    }
    tokens.push_back(token);
  };
  // As in the reference, an unknown character's token waits for the next piece that is not a byte.
  bool owes_unknown = false;
  const bool has_affixes = !prefix_.empty() || !suffix_.empty();
  std::string affixed;
  for (size_t begin = 0, end = 0; begin < word.text.size(); begin = end) {
    const char32_t code = next_character(word.text, end);
    std::string_view character = word.text.substr(begin, end - begin);
    if (has_affixes)
      character = affixed.assign(begin > 0 ? prefix_ : "")
                      .append(character)
                      .append(end == word.text.size() ? suffix_ : "");
    const Token token = !has_affixes && code < character_tokens_.size()
                            ? character_tokens_[code]
                            : vocabulary_.find(character).value_or(absent);
    if (token != absent) {
      if (std::exchange(owes_unknown, false)) add(unknown_token());
      add(token);
    } else if (has_byte_tokens(character)) {
      for (const unsigned char byte : character) add(byte_tokens_[byte]);
    } else if (options_.unknown) {
      if (std::exchange(owes_unknown, true) && !options_.fuse_unknown) add(unknown_token());
    }
  }
  if (owes_unknown) add(unknown_token());
  merges_.apply(tokens, unmerged);
}

bool Bpe::has_byte_tokens(std::string_view character) const {
  return std::ranges::all_of(character, [&](unsigned char byte) { return byte_tokens_[byte] != absent; });
}

Token Bpe::unknown_token() const {
  // Published files name a piece that they lack and never need, so this is no error at load time.
  if (unknown_ == absent) {
    fail("tokenizer: the text needs the unk_token {}, which is not in the vocabulary",
         io::quote(*options_.unknown));
  }
  return unknown_;
}

}  // namespace grille::text
