#include "offered/infer/prompt.h"

#include <algorithm>

#include "offered/core/fail.h"

namespace grille {
namespace {

/// Tokenizes a prompt with each of several endings. Of a long one, only the tail is read again: an ending
/// changes just the last tokens. That is used if enough tokens before those are the same in all three
/// readings.
class WithEndings {
 public:
  WithEndings(const Tokenizer& tokenizer, const Prompt& prompt)
      : tokenizer_(tokenizer), prompt_(prompt), alone_(encode_open(tokenizer, prompt)) {
    constexpr size_t tail_bytes = 128;
    const size_t cut = prompt.text.size() < 4 * tail_bytes
                           ? std::string::npos
                           : prompt.text.rfind(' ', prompt.text.size() - tail_bytes);
    if (cut == std::string::npos) return;
    tail_.text = prompt.text.substr(cut);
    for (const ByteRange& range : prompt.literal) {
      if (range.end > cut) tail_.literal.push_back({std::max(range.begin, cut) - cut, range.end - cut});
    }
    tail_alone_ = encode_open(tokenizer, tail_);
  }

  const std::vector<Token>& alone() const { return alone_; }

  std::vector<Token> joined(const std::string& ending) const {
    if (!tail_alone_.empty()) {
      constexpr int64_t least_overlap = 12;
      const std::vector<Token> tail = encode_open(tokenizer_, {tail_.text + ending, tail_.literal});
      const auto [old_part, new_part] = std::ranges::mismatch(tail_alone_, tail);
      const int64_t changed = tail_alone_.end() - old_part;
      const int64_t right =
          std::mismatch(tail_alone_.rbegin(), tail_alone_.rend(), alone_.rbegin(), alone_.rend()).first -
          tail_alone_.rbegin();
      if (right >= changed + least_overlap) {
        std::vector<Token> tokens(alone_.begin(), alone_.end() - changed);
        tokens.insert(tokens.end(), new_part, tail.end());
        return tokens;
      }
    }
    return encode_open(tokenizer_, {prompt_.text + ending, prompt_.literal, prompt_.is_chat});
  }

 private:
  const Tokenizer& tokenizer_;
  const Prompt& prompt_;
  std::vector<Token> alone_;
  Prompt tail_;
  std::vector<Token> tail_alone_;
};

}  // namespace

// Tokens can merge across the end of a prompt: GPT-2 has one token for a final "\n\n" and two before a word.
// The ending then starts at the first token that spells any of it.
int64_t ending_start(const Tokenizer& tokenizer, std::span<const Token> prompt,
                     std::span<const Token> joined) {
  size_t start = std::ranges::mismatch(prompt, joined).in1 - prompt.begin();
  if (start < prompt.size()) {
    const size_t prompt_bytes = tokenizer.decode(prompt, true).size();
    while (start < joined.size() && tokenizer.decode(joined.first(start + 1), true).size() <= prompt_bytes)
      ++start;
  }
  return static_cast<int64_t>(start);
}

Prompt fill_prompt(std::string_view prompt_template, std::string_view text,
                   const std::map<std::string, std::string>& columns) {
  Prompt prompt;
  while (!prompt_template.empty()) {
    const size_t close =
        prompt_template.starts_with('{') ? prompt_template.find('}') : std::string_view::npos;
    const std::string name(close == std::string_view::npos ? "" : prompt_template.substr(1, close - 1));
    const bool is_slot = close != std::string_view::npos && (name == "text" || columns.contains(name));
    const std::string_view own = !is_slot         ? prompt_template.substr(0, 1)
                                 : name == "text" ? text
                                                  : columns.at(name);
    if (is_slot) prompt.literal.push_back({prompt.text.size(), prompt.text.size() + own.size()});
    prompt.text += own;
    prompt_template.remove_prefix(is_slot ? close + 1 : 1);
  }
  return prompt;
}

void Prompt::append(const Prompt& more) {
  for (const auto& [begin, end] : more.literal) literal.push_back({text.size() + begin, text.size() + end});
  text += more.text;
}

std::vector<Token> encode_open(const Tokenizer& tokenizer, const Prompt& prompt) {
  std::vector<Token> tokens =
      tokenizer.encode(prompt.text, {.add_special_tokens = false, .literal = prompt.literal});
  if (!prompt.is_chat)
    tokens.insert(tokens.begin(), tokenizer.special().prefix.begin(), tokenizer.special().prefix.end());
  return tokens;
}

std::vector<Prompt> chat_prompts(const Tokenizer& tokenizer, std::span<const Chat> chats) {
  std::vector<Prompt> prompts;
  for (RenderedChat& own : render_chats(tokenizer, chats, ChatEnd::open))
    prompts.push_back({std::move(own.text), std::move(own.literal), true});
  return prompts;
}

Question question_of(const LanguageModel& language_model, const Prompt& prompt,
                     std::span<const std::string> endings) {
  const Tokenizer& tokenizer = language_model.tokenizer;
  const WithEndings readings(tokenizer, prompt);
  Question question;
  for (const std::string& ending : endings) {
    Choice choice{readings.joined(ending)};
    choice.first_scored = ending_start(tokenizer, readings.alone(), choice.tokens);
    if (choice.first_scored == std::ssize(choice.tokens)) fail("score: '{}' has no tokens.", ending);
    if (choice.first_scored == 0) {
      choice.tokens.insert(choice.tokens.begin(), start_token(language_model));
      choice.first_scored = 1;
    }
    question.push_back(std::move(choice));
  }
  return question;
}

Question question_of(const LanguageModel& language_model, std::string_view context,
                     std::span<const std::string> continuations) {
  return question_of(language_model, Prompt{std::string(context)}, continuations);
}

std::vector<Token> encode_after(const Tokenizer& tokenizer, std::string_view context, std::string_view text,
                                bool is_literal) {
  const auto plain = [&](std::string_view part) {
    return tokenizer.encode(part, {.add_special_tokens = false, .all_literal = is_literal});
  };
  if (context.empty()) return plain(text);
  const std::vector<Token> before = plain(context);
  std::vector<Token> joined = plain(std::string(context).append(text));
  if (std::ranges::mismatch(before, joined).in1 != before.end()) return plain(text);
  joined.erase(joined.begin(), joined.begin() + std::ssize(before));
  return joined;
}

Token pad_token(const Tokenizer& tokenizer) {
  const SpecialTokens& special = tokenizer.special();
  if (!special.pad && !special.eos) fail("tokenizer: it has neither a pad token nor EOS to pad with.");
  return special.pad ? *special.pad : *special.eos;
}

Token start_token(const LanguageModel& language_model) {
  const SpecialTokens& special = language_model.tokenizer.special();
  if (special.bos || special.eos) return special.bos ? *special.bos : *special.eos;
  const std::vector<Token>& stops = language_model.model.config().stop_tokens;
  if (stops.empty())
    fail("tokenizer: it has no BOS or EOS to start from. Give a prompt, or for perplexity pass {}.",
         option("bos", "none"));
  return stops[0];
}

void warn_if_too_long(const ModelConfig& config, int64_t length, const Observer& observer) {
  if (length > config.max_length)
    observer.warn(fmt::format("{} tokens run past the {} positions that the model was made for.", length,
                              config.max_length));
}

}  // namespace grille
