#include "infer/blanks.h"

#include "core/fail.h"
#include "grille/mask/masks.h"

namespace grille {

Token mask_token_of(const ModelConfig& config, const Tokenizer& tokenizer) {
  if (!config.mask_token && !tokenizer.special().mask)
    fail("model: neither it nor its tokenizer has a mask token.");
  return config.mask_token ? *config.mask_token : *tokenizer.special().mask;
}

std::vector<Token> wrapped(std::span<const Token> tokens, const Tokenizer& tokenizer) {
  std::vector<Token> all = tokenizer.special().prefix;
  all.insert(all.end(), tokens.begin(), tokens.end());
  all.insert(all.end(), tokenizer.special().suffix.begin(), tokenizer.special().suffix.end());
  return all;
}

int64_t room_in(int64_t length, const Tokenizer& tokenizer) {
  const int64_t special = std::ssize(wrapped({}, tokenizer));
  if (length <= special)
    fail("a length of {} leaves no room beside the tokenizer's {} special tokens.", length, special);
  return length - special;
}

Sequence with_blanks(std::vector<Token> tokens, std::vector<int64_t> blanks, Token mask_token,
                     const LayerMasks& masks) {
  for (const int64_t blank : blanks) tokens[blank] = mask_token;
  return {.tokens = std::move(tokens), .masks = masks.of_each_layer(), .outputs = std::move(blanks)};
}

Sequence in_order(std::vector<Token> tokens, const std::vector<int64_t>& ranks, std::vector<int64_t> targets,
                  const LayerMasks& masks) {
  static const Mask everything = masks::full();
  const auto under = [&](const Mask& order) {
    return masks.wrapped([&](const Mask& own) { return own == everything ? order : own & order; })
        .of_each_layer();
  };
  return {.tokens = std::move(tokens),
          .masks = under(masks::order(ranks)),
          .outputs = std::move(targets),
          .query_masks = under(masks::order(ranks, true))};
}

}  // namespace grille
