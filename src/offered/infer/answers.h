#pragma once

#include <span>
#include <vector>

#include "grille/text/tokenizer.h"
#include "offered/io/answer_rows.h"

namespace grille {

/// A prompt with its answers, as tokens.
struct AnswerTokens {
  struct Span {
    int64_t begin = 0;  // at least 1
    int64_t end = 0;
  };
  std::vector<Token> tokens;
  std::vector<Span> answers;  // each with its end marker
};

/// The tokenizer, with the plain template and a warning if it has none and a row is a chat.
Tokenizer for_answers(const Tokenizer& tokenizer, std::span<const io::AnswerRow> rows,
                      const Observer& observer);

/// As in TRL, a completion that spells EOS at its end gets no second one.
std::string_view without_last_eos(const Tokenizer& tokenizer, std::string_view completion);

/// Chats go through the tokenizer's template. Two strings are joined, and end with EOS if `adds_eos`.
std::vector<AnswerTokens> encode_answers(const Tokenizer& tokenizer, std::span<const io::AnswerRow> rows,
                                         bool adds_eos = true);

/// Counts what a length leaves of examples.
class CutAnswers {
 public:
  /// `length` tokens are read, so the one after them is the last target.
  explicit CutAnswers(int64_t length, int64_t unscored = 0) : length_(length), unscored_(unscored) {}

  void add(std::span<const AnswerTokens::Span> answers);
  bool leaves_any() const { return examples_ > without_ + lost_; }
  /// `key` is the setting that gives the length.
  void warn(const std::string& path, const Message& key, const Observer& observer) const;

 private:
  int64_t length_;
  int64_t unscored_;
  int64_t examples_ = 0;
  int64_t without_ = 0;
  int64_t lost_ = 0;
  int64_t shortened_ = 0;
  int64_t longest_ = 0;
};

}  // namespace grille
