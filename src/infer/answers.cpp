#include "offered/infer/answers.h"

#include <algorithm>

#include "grille/core/threads.h"
#include "grille/text/chat.h"
#include "offered/infer/prompt.h"
#include "offered/io/message.h"

namespace grille {
namespace {

RenderedChat joined_strings(const Tokenizer& tokenizer, const io::AnswerRow& row, bool adds_eos) {
  const std::string text =
      row.prompt + std::string(adds_eos ? without_last_eos(tokenizer, row.completion) : row.completion);
  return {text, {{0, text.size()}}, {{row.prompt.size(), text.size()}}};
}

AnswerTokens encode_rendered(const Tokenizer& tokenizer, const RenderedChat& whole) {
  AnswerTokens result{whole.encode(tokenizer)};
  const auto up_to = [&](size_t bytes) {
    return RenderedChat{whole.text.substr(0, bytes), whole.literal}.encode(tokenizer);
  };
  for (const auto& [begin, end] : whole.answers) {
    const std::vector<Token> through = up_to(end);
    const bool splits_token = std::ranges::mismatch(through, result.tokens).in1 != through.end();
    result.answers.push_back(
        {ending_start(tokenizer, up_to(begin), result.tokens),
         std::min(ending_start(tokenizer, through, result.tokens) + (splits_token ? 1 : 0),
                  std::ssize(result.tokens))});
  }
  return result;
}

}  // namespace

std::string_view without_last_eos(const Tokenizer& tokenizer, std::string_view completion) {
  const std::optional<Token> eos = tokenizer.special().eos;
  const std::string end = eos ? tokenizer.decode({&*eos, 1}, true) : "";
  return completion.substr(0, completion.size() - (completion.ends_with(end) ? end.size() : 0));
}

Tokenizer for_answers(const Tokenizer& tokenizer, std::span<const io::AnswerRow> rows,
                      const Observer& observer) {
  const auto is_chat = [](const io::AnswerRow& row) { return !row.chat.empty(); };
  if (tokenizer.has_chat_template() || std::ranges::none_of(rows, is_chat)) return tokenizer;
  observer.warn(
      "the model has no chat template, so it gets a plain one, with '### User:' and '### Assistant:'.");
  return tokenizer.with_chat_template(plain_chat_template(tokenizer));
}

std::vector<AnswerTokens> encode_answers(const Tokenizer& tokenizer, std::span<const io::AnswerRow> rows,
                                         bool adds_eos) {
  std::vector<Chat> chats;
  for (const io::AnswerRow& row : rows) {
    if (!row.chat.empty()) chats.push_back(Chat::from_json(row.chat, row.origin));
  }
  std::vector<RenderedChat> rendered;
  if (!chats.empty()) rendered = render_chats(tokenizer, chats, ChatEnd::closed);
  std::vector<RenderedChat> texts;
  for (size_t next = 0; const io::AnswerRow& row : rows)
    texts.push_back(row.chat.empty() ? joined_strings(tokenizer, row, adds_eos)
                                     : std::move(rendered[next++]));

  const SpecialTokens& special = tokenizer.special();
  std::vector<AnswerTokens> results(rows.size());
  parallel_for(std::ssize(rows), [&](int64_t index) {
    auto& [tokens, answers] = results[index] = encode_rendered(tokenizer, texts[index]);
    if (rows[index].chat.empty()) {
      tokens.insert(tokens.begin(), special.prefix.begin(), special.prefix.end());
      if (adds_eos && special.eos) tokens.push_back(*special.eos);
      answers = {{answers[0].begin + std::ssize(special.prefix), std::ssize(tokens)}};
    }
    // Nothing predicts the first token.
    for (AnswerTokens::Span& answer : answers) answer.begin = std::max<int64_t>(answer.begin, 1);
    std::erase_if(answers, [](AnswerTokens::Span answer) { return answer.begin >= answer.end; });
  });
  return results;
}

void CutAnswers::add(std::span<const AnswerTokens::Span> answers) {
  ++examples_;
  if (answers.empty() || answers.back().end <= unscored_ + 1) {
    ++without_;
    return;
  }
  longest_ = std::max(longest_, answers.back().end - 1);
  if (answers.front().begin > length_)
    ++lost_;
  else if (answers.back().end - 1 > length_)
    ++shortened_;
}

void CutAnswers::warn(const std::string& path, const Message& key, const Observer& observer) const {
  if (without_ > 0)
    observer.warn(
        io::about(path, "{} of {} examples have no answer to score, and are left out.", without_, examples_));
  if (lost_ + shortened_ > 0)
    observer.warn(
        io::about(path,
                  "at {} tokens, {} of {} examples lose their whole answer and are left out, and {} "
                  "lose its end. The longest needs a {} of {}.",
                  length_, lost_, examples_, shortened_, key, longest_));
}

}  // namespace grille
