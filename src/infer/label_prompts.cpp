#include "infer/label_prompts.h"

#include <algorithm>

#include "grille/core/threads.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/utf8.h"
#include "offered/io/strings.h"

namespace grille {

namespace {

// Some templates write a space between their generation prompt and the answer, as in "[/INST] Yes".
std::string space_before_answer(const Tokenizer& tokenizer) {
  const std::array<ChatMessage, 2> messages{{{"user", "Hello"}, {"assistant", "Yes"}}};
  const auto texts = chat_prompts(tokenizer, std::array{Chat(std::span(messages).first(1)), Chat(messages)});
  return texts[1].text == texts[0].text + " Yes" ? " " : "";
}

}  // namespace

LabelPrompts::LabelPrompts(const LanguageModel& language_model, const ClassifyOptions& options)
    : language_model_(language_model), options_(options) {
  if (options.chat) answer_start_ = space_before_answer(language_model.tokenizer);
  if (options.system) chat_shots_.push_back({"system", *options.system});
  for (const Shot& shot : options.shots) {
    if (shot.label < 0 || shot.label >= std::ssize(options.labels))
      fail("classify: a shot has the label {}, of {} labels.", shot.label, options.labels.size());
    const Prompt own = filled({shot.text, shot.columns});
    chat_shots_.insert(chat_shots_.end(), {{"user", own.text}, {"assistant", ending({"\n"}, shot.label)}});
    plain_shots_.append(own);
    plain_shots_.text += ending(own, shot.label) + "\n\n";
  }
}

Prompt LabelPrompts::filled(const Row& row) const {
  Prompt prompt = fill_prompt(options_.prompt_template, row.text, row.columns);
  prompt.text.erase(prompt.text.find_last_not_of(' ') + 1);
  for (ByteRange& range : prompt.literal)
    range = {std::min(range.begin, prompt.text.size()), std::min(range.end, prompt.text.size())};
  return prompt;
}

Prompt LabelPrompts::after_shots(const Row& row) const {
  Prompt prompt = plain_shots_;
  prompt.append(filled(row));
  return prompt;
}

Chat LabelPrompts::chat_of(const Row& row) const {
  std::vector<ChatMessage> messages = chat_shots_;
  messages.push_back({"user", filled(row).text});
  return Chat(messages);
}

std::string_view trim_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::string LabelPrompts::ending(const Prompt& prompt, int label) const {
  const std::string_view name = trim_spaces(options_.labels[label]);
  return (prompt.is_chat ? answer_start_ : prompt.text.ends_with('\n') ? "" : " ") + std::string(name);
}

Question LabelPrompts::question(const Prompt& prompt) const {
  std::vector<std::string> endings;
  while (endings.size() < options_.labels.size())
    endings.push_back(ending(prompt, static_cast<int>(endings.size())));
  return question_of(language_model_, prompt, endings);
}

bool LabelPrompts::fits(const Question& question) const {
  return std::ranges::all_of(question, [&](const Choice& choice) {
    return std::ssize(choice.tokens) <= language_model_.model.config().max_length;
  });
}

// The search doubles from the short end, so that a huge text is not tokenized again and again.
Question LabelPrompts::shortened(const Row& row, const Prompt& whole) const {
  const int64_t limit = language_model_.model.config().max_length;
  const bool has_text = options_.prompt_template.find("{text}") != std::string::npos;
  std::string_view longest = has_text ? row.text : "";
  std::string name = "text";
  for (const auto& [own, cell] : row.columns) {
    if (cell.size() > longest.size()) std::tie(name, longest) = std::pair(own, std::string_view(cell));
  }
  if (whole.is_chat) longest = io::trim(longest);
  const size_t place = whole.is_chat ? whole.text.rfind(longest) : 0;
  if (place == std::string::npos)
    fail("classify: a text is too long, and the chat template changes it. Shorten it.");
  const auto with = [&](std::string_view start) {
    if (!whole.is_chat) {
      TemplateColumns columns = row.columns;
      columns[name] = start;
      return question(after_shots({name == "text" ? start : row.text, columns}));
    }
    Prompt prompt = whole;
    const size_t end = place + start.size();
    prompt.text.erase(end, longest.size() - start.size());
    const auto moved = [&](size_t at) {
      return at < end ? at : std::max(at, place + longest.size()) - longest.size() + start.size();
    };
    for (ByteRange& range : prompt.literal) range = {moved(range.begin), moved(range.end)};
    return question(prompt);
  };
  Question best = with({});
  if (!fits(best))
    fail("classify: the template{} and a label alone take more than the model's {} tokens.",
         options_.shots.empty() ? "" : fmt::format(", {} shots", options_.shots.size()), limit);
  size_t fitting = 0;
  size_t too_long = longest.size();
  while (too_long - fitting > 1) {
    const size_t bytes = std::min(2 * fitting + limit, (fitting + too_long) / 2);
    size_t end = bytes;
    while (end > 0 && is_continuation(longest[end])) --end;
    Question own = with(longest.substr(0, end));
    if (fits(own)) {
      best = std::move(own);
      fitting = bytes;
    } else {
      too_long = bytes;
    }
  }
  return best;
}

std::vector<Question> LabelPrompts::questions(std::span<const Row> rows, std::vector<int64_t>& cut) const {
  std::vector<Prompt> chats;
  if (options_.chat)
    chats = chat_prompts(language_model_.tokenizer,
                         map_to_vector(rows, [&](const Row& row) { return chat_of(row); }));
  std::vector<Question> made(rows.size());
  std::vector<uint8_t> was_cut(rows.size());
  parallel_for(std::ssize(rows), [&](int64_t row) {
    const Prompt prompt = options_.chat ? std::move(chats[row]) : after_shots(rows[row]);
    made[row] = question(prompt);
    was_cut[row] = fits(made[row]) ? 0 : 1;
    if (was_cut[row] != 0) made[row] = shortened(rows[row], prompt);
  });
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    if (was_cut[row] != 0) cut.push_back(row);
  }
  return made;
}

}  // namespace grille
