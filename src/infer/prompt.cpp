#include "infer/prompt.h"

#include "core/fail.h"

namespace grille {

Prompt fill_prompt(std::string_view prompt_template, std::string_view text) {
  constexpr std::string_view slot = "{text}";
  Prompt prompt;
  for (size_t at = prompt_template.find(slot); at != std::string_view::npos;
       at = prompt_template.find(slot)) {
    prompt.text += prompt_template.substr(0, at);
    prompt.literal.push_back({prompt.text.size(), prompt.text.size() + text.size()});
    prompt.text += text;
    prompt_template.remove_prefix(at + slot.size());
  }
  prompt.text += prompt_template;
  return prompt;
}

std::vector<Token> encode_open(const Tokenizer& tokenizer, const Prompt& prompt) {
  std::vector<Token> tokens =
      tokenizer.encode(prompt.text, {.add_special_tokens = false, .literal = prompt.literal});
  tokens.insert(tokens.begin(), tokenizer.special().prefix.begin(), tokenizer.special().prefix.end());
  return tokens;
}

Token start_token(const LanguageModel& language_model) {
  const SpecialTokens& special = language_model.tokenizer.special();
  if (special.bos || special.eos) return special.bos ? *special.bos : *special.eos;
  const std::vector<Token>& stops = language_model.model.config().stop_tokens;
  if (stops.empty()) fail("the prompt is empty, and the tokenizer has no BOS or EOS to start from.");
  return stops[0];
}

}  // namespace grille
