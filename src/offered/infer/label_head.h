#pragma once

#include <span>
#include <string>
#include <vector>

#include "grille/infer/classify.h"

/// What models with a head of labels read, in training and in use alike.
namespace grille {

/// With the tokenizer's special tokens, and never empty.
std::vector<Token> encode_for_head(const Tokenizer& tokenizer, std::string_view text);
/// The model's, or its tokenizer's if that states a shorter one.
int64_t usual_length(const LanguageModel& language_model);
/// `usual_length` for a head of transformers', and else the model's.
int64_t length_for_head(const LanguageModel& language_model);
/// It is never empty, and has segments only if the model tells them apart.
Sequence sequence_of(Joined joined, const ModelConfig& config, const Tokenizer& tokenizer);
/// Drops the end of the text, but not the special tokens after it. Returns whether it had to.
bool cut_to(std::vector<Token>& tokens, int64_t length, const Tokenizer& tokenizer);

/// Asks for the states that the head reads. With pads attended, the last token is the last column.
void pool_text(Sequence& sequence, const ModelConfig& config, Padding padding);

struct EncodedWords {
  std::vector<Token> tokens;
  std::vector<int64_t> last_tokens;  // of each word
  std::vector<int64_t> first_tokens;
};
/// The words as if they were joined by spaces. Throws if one has no tokens.
EncodedWords encode_words(const Tokenizer& tokenizer, std::span<const std::string> words);

/// `classify` for a model with a head.
Classification classify_by_head(const LanguageModel& language_model, std::span<const std::string> texts,
                                const ClassifyOptions& options, const Observer& observer);

}  // namespace grille
