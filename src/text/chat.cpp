#include "grille/text/chat.h"

#include <array>
#include <nlohmann/json.hpp>

#include "offered/core/fail.h"
#include "offered/io/python_helper.h"
#include "offered/io/strings.h"

namespace grille {
namespace {

std::string run_chat_helper(const std::string& request) {
  io::Descriptor input(io::open_scratch_file(), "chat");
  input.write(request);
  io::HelperProcess helper({"grille-render-chat", "a chat template", "chat"}, input);
  std::string results;
  std::array<char, 1 << 16> block{};
  while (const size_t count = helper.read(block)) results.append(block.data(), count);
  return results;
}

std::function<std::string(const std::string&)>& chat_renderer() {
  static std::function<std::string(const std::string&)> render = run_chat_helper;
  return render;
}

/// It ends at the first result that is an error.
nlohmann::json render_results(const Tokenizer& tokenizer, std::span<const Chat> chats, ChatEnd end) {
  const ChatTemplates& own = tokenizer.chat_templates();
  if (own.sources.empty())
    fail(
        "chat: the model has no chat template. Give it a plain prompt, or take its instruction-tuned "
        "version.");
  nlohmann::json settings = {{"templates", own.sources},
                             {"variables", own.variables},
                             {"special", tokenizer.special_spellings()},
                             {"is_open", end == ChatEnd::open}};
  // The chats stay text, which keeps the order of their keys.
  std::string request = settings.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  request.back() = ',';
  request += R"("chats":[)";
  for (const Chat& chat : chats) request.append(&chat == chats.data() ? "" : ",").append(chat.json);
  return nlohmann::json::parse(chat_renderer()(request + "]}"));
}

RenderedChat rendered_of(const nlohmann::json& result) {
  RenderedChat rendered{result["text"]};
  for (const auto& range : result["literal"]) rendered.literal.push_back({range[0], range[1]});
  for (const auto& range : result["answers"]) rendered.answers.push_back({range[0], range[1]});
  return rendered;
}

}  // namespace

Chat::Chat(std::span<const ChatMessage> messages) {
  auto all = nlohmann::ordered_json::array();
  for (const auto& [role, content] : messages) {
    if (io::valid_length(role + content) < role.size() + content.size())
      fail("chat: message {} is not valid UTF-8. Convert it to UTF-8.", all.size() + 1);
    all.push_back({{"role", role}, {"content", content}});
  }
  *this = from_json(nlohmann::ordered_json{{"messages", all}}.dump());
}

Chat Chat::asking(const std::string& question, const std::optional<std::string>& system) {
  const std::array<ChatMessage, 2> messages{{{"system", system.value_or("")}, {"user", question}}};
  return Chat(std::span(messages).last(system ? 2 : 1));
}

Chat Chat::from_json(std::string json, std::string origin) {
  const auto parsed = nlohmann::json::parse(json, nullptr, false);
  if (!parsed.is_object() || !parsed.contains("messages") || !parsed["messages"].is_array() ||
      parsed["messages"].empty())
    fail("{}: a chat is a list of one message or more.", origin);
  for (size_t number = 1; const nlohmann::json& message : parsed["messages"]) {
    const auto part = [&](const char* key) {
      return message.is_object() ? message.value(key, nlohmann::json()) : nullptr;
    };
    if (!part("role").is_string() ||
        !(part("content").is_string() || part("content").is_array() || part("tool_calls").is_array()))
      fail("{}: message {} needs a role and its content, both as text.", origin, number);
    ++number;
  }
  Chat chat;
  chat.json = std::move(json);
  chat.origin = std::move(origin);
  return chat;
}

std::vector<RenderedChat> render_chats(const Tokenizer& tokenizer, std::span<const Chat> chats, ChatEnd end) {
  std::vector<RenderedChat> rendered;
  for (const nlohmann::json& result : render_results(tokenizer, chats, end)) {
    if (result.contains("error"))
      fail("{}: {}", chats[rendered.size()].origin, result["error"].get<std::string>());
    rendered.push_back(rendered_of(result));
  }
  return rendered;
}

// A template whose answers cannot be found can still be prompted.
std::optional<Token> end_of_answer(const Tokenizer& tokenizer) {
  const Chat probe(std::array<ChatMessage, 2>{{{"user", "Hello"}, {"assistant", "Hello"}}});
  const nlohmann::json result = render_results(tokenizer, {&probe, 1}, ChatEnd::closed)[0];
  if (result.contains("error")) return std::nullopt;
  RenderedChat rendered = rendered_of(result);
  rendered.text.resize(rendered.answers[0].end);
  const std::vector<Token> tokens = rendered.encode(tokenizer);
  return !tokens.empty() && tokenizer.is_special(tokens.back()) ? std::optional(tokens.back()) : std::nullopt;
}

std::string plain_chat_template(const Tokenizer& tokenizer) {
  return std::string(tokenizer.special().prefix.empty() ? "" : "{{ bos_token }}") +
         R"({% for message in messages %})"
         R"({{ '### ' + message.role | capitalize + ':\n' + message.content }})"
         R"({% if message.role == 'assistant' %}{{ eos_token }}{% endif %}{{ '\n\n' }})"
         R"({% endfor %}{% if add_generation_prompt %}{{ '### Assistant:\n' }}{% endif %})";
}

void set_chat_renderer(std::function<std::string(const std::string&)> render) {
  chat_renderer() = std::move(render);
}

}  // namespace grille
