#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "grille/text/tokenizer.h"
#include "text/decoder.h"
#include "text/models/subword_model.h"
#include "text/normalizers/normalizer.h"
#include "text/pre_tokenizers/pre_tokenizer.h"
#include "text/token_matcher.h"

namespace grille::text {

/// A special token, or one of the two texts.
struct PairPart {
  static constexpr Token first = -1;
  static constexpr Token second = -2;

  Token token = first;
  int64_t segment = 0;
};

/// What every format is read into. Text passes through the members in order.
struct Pipeline {
  TokenMatcher raw_matcher;
  Normalizer normalizer;
  TokenMatcher normalized_matcher;
  PreTokenizer pre_tokenizer;
  std::unique_ptr<SubwordModel> model;
  SpecialTokens special;
  Decoder decoder;

  std::unordered_map<Token, std::string> added_pieces;  // they outrank the model's
  std::unordered_set<Token> special_ids;
  bool match_special_tokens = true;
  bool reads_special_tokens = false;  // even in a user's text
  int64_t vocab_size = 0;
  std::vector<PairPart> pair;  // if it is empty, each text stands between the prefix and the suffix
  std::optional<int64_t> max_length;
  ChatTemplates chat_templates;
  bool cuts_left = false;
  bool has_offsets = false;
  bool trims_offsets = false;      // of the spaces that a token starts or ends with
  bool keeps_first_space = false;  // since it may have been added

  /// Appends the tokens of `text`, which is valid UTF-8, without the prefix and suffix.
  void encode(std::string_view text, std::span<const ByteRange> literal, std::vector<Token>& tokens) const;

  std::vector<PlacedToken> place(std::string_view text, std::span<const ByteRange> literal) const;

  /// Appends the bytes of the next token of a text.
  void decode(Token token, bool keep_special, DecodeState& state, std::string& bytes) const;

  std::optional<std::string_view> piece(Token token) const;

 private:
  /// Calls `on_word(word)` and `on_added(token, range)`. The ranges and the words' origins are there if
  /// `is_placed`.
  template <class OnAdded>
  void split(std::string_view text, std::span<const ByteRange> literal, bool is_placed,
             const WordSink& on_word, OnAdded on_added) const;
};

}  // namespace grille::text
