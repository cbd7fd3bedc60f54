#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/infer/generate.h"
#include "grille/text/chat.h"

namespace grille {

/// The next answer of each chat, through the model's own template. It also stops at that one's end marker.
std::vector<Generation> chat(const LanguageModel& language_model, std::span<const Chat> chats,
                             const GenerateOptions& options = {}, const Observer& observer = {});

/// A chat that goes on, and keeps its cache between turns.
class Conversation {
 public:
  Conversation(LanguageModel language_model, GenerateOptions options,
               const std::optional<std::string>& system = {});

  /// Adds the user's message and the model's answer.
  Generation reply(const std::string& message, const Observer& observer = {});
  const std::vector<ChatMessage>& messages() const { return messages_; }

 private:
  LanguageModel language_model_;
  GenerateOptions options_;
  std::vector<ChatMessage> messages_;
  KeptText kept_;
};

}  // namespace grille
