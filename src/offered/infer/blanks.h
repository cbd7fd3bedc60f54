#pragma once

#include <span>
#include <vector>

#include "grille/model/language_model.h"
#include "grille/model/model.h"
#include "grille/text/tokenizer.h"
#include "offered/infer/layer_masks.h"

/// How masked and permutation models are asked for tokens, in training and in use alike.
namespace grille {

/// The model's own, else its tokenizer's.
Token mask_token_of(const ModelConfig& config, const Tokenizer& tokenizer);

/// Between the tokenizer's special tokens, such as [CLS] and [SEP].
std::vector<Token> wrapped(std::span<const Token> tokens, const Tokenizer& tokenizer);
/// How many tokens fit between them in `length`.
int64_t room_in(int64_t length, const Tokenizer& tokenizer);

/// Asks a masked model for the `blanks`, whose tokens it must not see.
Sequence with_blanks(std::vector<Token> tokens, std::vector<int64_t> blanks, Token mask_token,
                     const LayerMasks& masks);

/// Asks a permutation model for the `targets`, each given the tokens of lower rank.
Sequence in_order(std::vector<Token> tokens, const std::vector<int64_t>& ranks, std::vector<int64_t> targets,
                  const LayerMasks& masks);

/// Throws unless the model is a masked or a permutation one. `job` starts the message.
void check_fills(const ModelConfig& config, std::string_view job);

/// Asks a permutation model for blank number `index`, from the other tokens and the blanks before it. A
/// masked model answers for all the blanks.
Sequence asking_for(const LanguageModel& language_model, std::vector<Token> tokens,
                    std::span<const int64_t> blanks, size_t index, const LayerMasks& masks);

}  // namespace grille
