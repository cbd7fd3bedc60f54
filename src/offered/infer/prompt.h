#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "grille/infer/score.h"
#include "grille/model/language_model.h"
#include "grille/text/chat.h"

namespace grille {

/// A filled template, and where the user's text lies in it.
struct Prompt {
  std::string text;
  std::vector<ByteRange> literal;
  bool is_chat = false;  // its template wrote whatever it starts with

  void append(const Prompt& more);
};

/// Fills {text}, and {name} for each of the columns.
Prompt fill_prompt(std::string_view prompt_template, std::string_view text,
                   const std::map<std::string, std::string>& columns = {});

/// With `is_literal`, one that keeps users' text literal even if the model was trained to read special
/// tokens.
inline Tokenizer honouring_literal(const Tokenizer& tokenizer, bool is_literal) {
  return tokenizer.reading_special_tokens(!is_literal && tokenizer.reads_special_tokens());
}

/// Each up to the start of its answer.
std::vector<Prompt> chat_prompts(const Tokenizer& tokenizer, std::span<const Chat> chats);

/// The first token of `joined` that spells anything after `prompt`.
int64_t ending_start(const Tokenizer& tokenizer, std::span<const Token> prompt,
                     std::span<const Token> joined);

/// The tokens of a text that is to be continued: BOS if the tokenizer adds one, and never EOS.
std::vector<Token> encode_open(const Tokenizer& tokenizer, const Prompt& prompt);

/// The prompt and each ending, tokenized together.
Question question_of(const LanguageModel& language_model, const Prompt& prompt,
                     std::span<const std::string> endings);

/// The tokens that `text` adds after `context`, with no special ones. If it `is_literal`, a special token's
/// spelling stays text.
std::vector<Token> encode_after(const Tokenizer& tokenizer, std::string_view context, std::string_view text,
                                bool is_literal = true);

/// The tokenizer's own, else EOS.
Token pad_token(const Tokenizer& tokenizer);

/// Warns if `length` tokens are more than the model was made for.
void warn_if_too_long(const ModelConfig& config, int64_t length, const Observer& observer);

}  // namespace grille
