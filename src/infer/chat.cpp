#include "grille/infer/chat.h"

#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille {
namespace {

GenerateOptions until_end_marker(const LanguageModel& language_model, GenerateOptions options) {
  check_predicts_tokens(language_model.model.config(), "chat");
  if (const std::optional<Token> end = end_of_answer(language_model.tokenizer))
    options.stop_tokens.push_back(*end);
  return options;
}

std::vector<Generation> answer_chats(const LanguageModel& language_model, std::span<const Chat> chats,
                                     const GenerateOptions& options, const Observer& observer) {
  const Tokenizer tokenizer = honouring_literal(language_model.tokenizer, options.literal);
  const auto prompts = map_to_vector(render_chats(tokenizer, chats, ChatEnd::open),
                                     [&](const RenderedChat& own) { return own.encode(tokenizer); });
  return generate_from_tokens(language_model, prompts, options, observer);
}

}  // namespace

std::vector<Generation> chat(const LanguageModel& language_model, std::span<const Chat> chats,
                             const GenerateOptions& options, const Observer& observer) {
  return answer_chats(language_model, chats, until_end_marker(language_model, options), observer);
}

Conversation::Conversation(LanguageModel language_model, GenerateOptions options,
                           const std::optional<std::string>& system)
    : language_model_(std::move(language_model)),
      options_(until_end_marker(language_model_, std::move(options))) {
  if (options_.samples != 1) fail("chat: a conversation takes one sample of each answer.");
  options_.keeps_output = true;
  if (system) messages_.push_back({"system", *system});
}

Generation Conversation::reply(const std::string& message, const Observer& observer) {
  std::vector<ChatMessage> messages = messages_;
  messages.push_back({"user", message});
  options_.kept = &kept_;
  Generation answer = answer_chats(language_model_, std::array{Chat(messages)}, options_, observer)[0];
  messages.push_back({"assistant", answer.text});
  messages_ = std::move(messages);
  ++options_.sampling.seed;
  return answer;
}

}  // namespace grille
