#include "grille/infer/tasks.h"

#include <algorithm>
#include <cmath>

#include "grille/core/threads.h"
#include "offered/core/fail.h"
#include "offered/core/utf8.h"
#include "offered/infer/prompt.h"
#include "offered/io/strings.h"

namespace grille {
namespace {

// The harness moves a context's last white space to the continuation, which is then what the two have
// together beyond the count of the context's tokens.
Choice choice_of(const LanguageModel& language_model, const Prompt& context, std::string_view continuation) {
  Prompt part = context;
  const std::string_view trimmed = io::trim(context.text);
  part.text.resize(trimmed.empty() ? 0 : trimmed.data() + trimmed.size() - context.text.data());
  Choice choice{encode_open(language_model.tokenizer, part)};
  part = context;
  part.append(fill_prompt("{text}", continuation));
  std::vector<Token> ending = encode_open(language_model.tokenizer, part);
  ending.erase(ending.begin(),
               ending.begin() + static_cast<ptrdiff_t>(std::min(ending.size(), choice.tokens.size())));
  if (choice.tokens.empty()) choice.tokens = {start_token(language_model)};
  choice.first_scored = std::ssize(choice.tokens);
  choice.tokens.insert(choice.tokens.end(), ending.begin(), ending.end());
  return choice;
}

ItemResult judge(const TaskItem& item, std::span<const ChoiceScore> scores) {
  ItemResult result;
  std::vector<double> by_character;
  for (size_t index = 0; index < scores.size(); ++index) {
    const std::string& text = item.choices[index].continuation;
    const int64_t characters =
        std::ssize(text) - std::ranges::count_if(text, is_continuation) - (text.starts_with(' ') ? 1 : 0);
    result.scores.push_back(scores[index].total());
    by_character.push_back(characters == 0 ? -INFINITY
                                           : result.scores.back() / static_cast<double>(characters));
  }
  result.prediction = static_cast<int>(std::ranges::max_element(result.scores) - result.scores.begin());
  result.prediction_norm = static_cast<int>(std::ranges::max_element(by_character) - by_character.begin());
  if (scores.size() == 1) {
    result.correct = scores[0].is_greedy;
  } else if (item.gold) {
    result.correct = result.prediction == *item.gold;
    result.correct_norm = result.prediction_norm == *item.gold;
  }
  return result;
}

TaskResult evaluate_with(const LanguageModel& language_model, std::span<const TaskItem> items,
                         const std::function<Choice(const TaskItem&, const TaskChoice&)>& encode,
                         const ScoreOptions& options, const Observer& observer) {
  const int64_t most = language_model.model.config().max_length;
  std::vector<Question> questions(items.size());
  std::vector<uint8_t> was_cut(items.size());
  parallel_for(std::ssize(items), [&](int64_t index) {
    for (const TaskChoice& text : items[index].choices) {
      Choice& choice = questions[index].emplace_back(encode(items[index], text));
      const int64_t scored = std::ssize(choice.tokens) - choice.first_scored;
      if (scored < 1 || scored > most)
        fail("eval: a choice on line {} has {} tokens, and must have from 1 to {}.", items[index].line,
             scored, most);
      const int64_t excess = std::max<int64_t>(0, std::ssize(choice.tokens) - 1 - most);
      choice.tokens.erase(choice.tokens.begin(), choice.tokens.begin() + excess);
      choice.first_scored -= excess;
      if (excess > 0) was_cut[index] = 1;
    }
  });
  if (const int64_t cut = std::ranges::count(was_cut, 1); cut > 0)
    observer.warn(fmt::format("{} of {} items are too long for the model's {} tokens, and lose their start.",
                              cut, items.size(), most));

  const std::vector<std::vector<ChoiceScore>> scores =
      score_tokens(language_model.model, questions, options, observer);
  TaskResult result;
  std::vector<double> hits;
  std::vector<double> hits_norm;
  std::vector<double> losses;
  for (size_t index = 0; index < items.size(); ++index) {
    const ItemResult& item = result.items.emplace_back(judge(items[index], scores[index]));
    if (item.correct) hits.push_back(*item.correct ? 1 : 0);
    if (item.correct_norm) hits_norm.push_back(*item.correct_norm ? 1 : 0);
    if (item.scores.size() == 1) losses.push_back(-item.scores[0]);
  }
  result.acc = mean_of(hits);
  result.acc_norm = mean_of(hits_norm);
  result.perplexity = perplexity_of(losses);
  return result;
}

}  // namespace

TaskResult evaluate(const LanguageModel& language_model, std::span<const TaskItem> items,
                    const ScoreOptions& options, const Observer& observer) {
  const auto encode = [&](const TaskItem&, const TaskChoice& text) {
    return choice_of(language_model, fill_prompt("{text}", text.context), text.continuation);
  };
  return evaluate_with(language_model, items, encode, options, observer);
}

TaskResult evaluate_as_chats(const LanguageModel& language_model, std::span<const TaskItem> items,
                             const std::optional<std::string>& system, const ScoreOptions& options,
                             const Observer& observer) {
  std::map<std::string_view, size_t> known;
  std::vector<Chat> chats;
  for (const TaskItem& item : items) {
    for (const TaskChoice& text : item.choices) {
      if (known.try_emplace(text.context, chats.size()).second)
        chats.push_back(Chat::asking(text.context, system));
    }
  }
  const std::vector<Prompt> prompts = chat_prompts(language_model.tokenizer, chats);
  // The space before one of several choices only parts it from a plain context.
  const auto encode = [&](const TaskItem& item, const TaskChoice& text) {
    const bool drops_space = item.choices.size() > 1 && text.continuation.starts_with(' ');
    return choice_of(language_model, prompts[known.at(text.context)],
                     text.continuation.substr(drops_space ? 1 : 0));
  };
  return evaluate_with(language_model, items, encode, options, observer);
}

}  // namespace grille
