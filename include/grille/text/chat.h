#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "grille/text/tokenizer.h"

/// Chats, as a model's own template writes them. Python's Jinja renders it, through the Python package.
namespace grille {

struct ChatMessage {
  std::string role;  // "system", "user" or "assistant"
  std::string content;
};

struct Chat {
  explicit Chat(std::span<const ChatMessage> messages);
  static Chat asking(const std::string& question, const std::optional<std::string>& system = {});
  /// An object with `messages`, and any more variables for the template, such as `tools`. Errors start with
  /// `origin`.
  static Chat from_json(std::string json, std::string origin = "chat");

  std::string json;
  std::string origin = "chat";

 private:
  Chat() = default;
};

struct RenderedChat {
  std::string text;
  std::vector<ByteRange> literal;  // a special token that reaches into one was spelled by a message
  std::vector<ByteRange> answers;  // each with its end marker

  std::vector<Token> encode(const Tokenizer& tokenizer) const {
    return tokenizer.encode(text, {.add_special_tokens = false, .literal = literal});
  }
};

enum class ChatEnd {
  open,    // with the start of a new answer, or inside the last message if that is an answer
  closed,  // after the last message; the answers are found too
};

/// Throws if the tokenizer has no template.
std::vector<RenderedChat> render_chats(const Tokenizer& tokenizer, std::span<const Chat> chats, ChatEnd end);

/// The special token that the template ends an answer with, if it does.
std::optional<Token> end_of_answer(const Tokenizer& tokenizer);

/// The template that training gives a model that has none.
std::string plain_chat_template(const Tokenizer& tokenizer);

/// Renders in this process, in place of the helper grille-render-chat. The Python package does so.
void set_chat_renderer(std::function<std::string(const std::string& request)> render);

}  // namespace grille
