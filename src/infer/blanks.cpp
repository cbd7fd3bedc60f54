#include "offered/infer/blanks.h"

#include <numeric>

#include "grille/mask/masks.h"
#include "offered/core/fail.h"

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
    fail("tokenizer: a length of {} leaves no room beside its {} special tokens.", length, special);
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

void check_fills(const ModelConfig& config, std::string_view job) {
  if (!config.has_head || !config.labels.empty() || config.predicts == Predicts::next_token)
    fail("{}: this model {}. It takes a masked or a permutation model. {}", job,
         !config.has_head        ? "has no head"
         : config.labels.empty() ? "predicts the next token"
                                 : "predicts labels",
         say_its_jobs(config));
}

Sequence asking_for(const LanguageModel& language_model, std::vector<Token> tokens,
                    std::span<const int64_t> blanks, size_t index, const LayerMasks& masks) {
  const ModelConfig& config = language_model.model.config();
  if (config.predicts == Predicts::masked)
    return with_blanks(std::move(tokens), {blanks.begin(), blanks.end()},
                       mask_token_of(config, language_model.tokenizer), masks);
  std::vector<int64_t> ranks(tokens.size());
  if (config.orders_context) std::iota(ranks.begin(), ranks.end(), 0);
  int64_t next_rank = std::ssize(tokens);
  for (const int64_t position : blanks) ranks[position] = next_rank++;
  return in_order(std::move(tokens), ranks, {blanks[index]}, masks);
}

}  // namespace grille
