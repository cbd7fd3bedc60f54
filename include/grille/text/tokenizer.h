#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grille/core/observer.h"
#include "grille/core/token.h"
#include "grille/text/decode_state.h"

namespace grille {

namespace text {
struct Pipeline;
}

/// Bytes [begin, end) of a text.
struct ByteRange {
  size_t begin = 0;
  size_t end = 0;
};

struct EncodeOptions {
  /// Add what the tokenizer puts before and after a text by default, such as BOS.
  bool add_special_tokens = true;
  /// The parts that are a user's text: a special token's spelling there stays text.
  std::vector<ByteRange> literal;
  bool all_literal = false;
};

struct SpecialTokens {
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> pad;
  std::vector<Token> prefix;  // what `add_special_tokens` puts before a text
  std::vector<Token> suffix;  // and after it
  std::optional<Token> mask;
};

/// A token of a text, and where it came from.
struct PlacedToken {
  Token token = 0;
  ByteRange range;
  bool continues_word = false;  // by WordPiece's prefix, or else if no space comes before it
};

/// One text or two with their special tokens, as a model reads them.
struct Joined {
  std::vector<Token> tokens;
  std::vector<int64_t> segments;  // of each token of a pair
  bool is_cut = false;
};

/// What chat.h renders.
struct ChatTemplates {
  std::map<std::string, std::string> sources;    // by name; mostly "default" alone, or none
  std::map<std::string, std::string> variables;  // bos_token and its like
};

/// Text to tokens and back. Copies share their tables, and any number of threads may use one.
class Tokenizer {
 public:
  /// `source` is a hub name, a folder, or a file: tokenizer.json, a SentencePiece model, BERT's vocab.txt or
  /// llama2.c's .bin.
  static Tokenizer load(const std::string& source, const Observer& observer = {});

  /// Throws unless `text` is valid UTF-8.
  std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const;

  /// The tokens of `text` alone, with the offsets that the `tokenizers` library gives, but in bytes. A
  /// special token's spelling stays text. It throws unless this is a tokenizer.json or a vocab.txt.
  std::vector<PlacedToken> encode_with_offsets(std::string_view text) const;
  /// Adds the special tokens to a text that has none, within `length` in all. Of a pair, the longer text is
  /// cut first.
  Joined join(std::span<const Token> first, std::optional<std::span<const Token>> second,
              int64_t length) const;
  /// The length that its configuration states for its model.
  std::optional<int64_t> max_length() const;

  /// The bytes that `tokens` spell as a whole text, special tokens left out unless `keep_special`. They may
  /// hold part of a character. The result for a prefix of `tokens` is always a prefix of this one.
  std::string decode(std::span<const Token> tokens, bool keep_special = false) const;

  /// One more than the largest id.
  int64_t vocab_size() const;
  const SpecialTokens& special() const;
  bool is_special(Token token) const;

  /// Where `text` first spells a special token.
  std::optional<ByteRange> find_special(std::string_view text) const;
  /// Whether such a spelling is the token in a user's text too, as for a model trained with
  /// data.special_tokens.
  bool reads_special_tokens() const { return reads_special_tokens_; }
  Tokenizer reading_special_tokens(bool reads) const;

  std::vector<std::string> special_spellings() const;
  const ChatTemplates& chat_templates() const { return *chat_templates_; }
  bool has_chat_template() const { return !chat_templates_->sources.empty(); }
  Tokenizer with_chat_template(std::string source) const;

 private:
  friend class TextStream;
  explicit Tokenizer(std::shared_ptr<const text::Pipeline> pipeline);

  std::shared_ptr<const text::Pipeline> pipeline_;
  bool reads_special_tokens_ = false;
  std::shared_ptr<const ChatTemplates> chat_templates_;
};

/// Turns generated tokens into text, never giving out half a character.
class TextStream {
 public:
  /// `context` holds the tokens before the first one pushed; its text is not given out.
  TextStream(Tokenizer tokenizer, std::span<const Token> context);

  /// The text that `token` completes, as valid UTF-8. An id that the tokenizer lacks spells nothing.
  std::string push(Token token);
  /// What was held back, with U+FFFD for a character that never ended.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  text::DecodeState state_;
  std::string held_;  // the start of a character
};

}  // namespace grille
