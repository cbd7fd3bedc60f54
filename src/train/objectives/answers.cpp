#include "train/objectives/answers.h"

#include <algorithm>

#include "offered/io/message.h"

namespace grille::train {
namespace {

constexpr const char* answer_label = "answer";
constexpr const char* plain_prompt_label = "prompt, in the plain template";

}  // namespace

std::vector<std::string> tokenize_answers(const std::string& path, const io::DataOptions& reading,
                                          bool adds_eos, const Tokenizer& tokenizer, CorpusWriter& corpus,
                                          const Observer& observer) {
  Tokenizer own = tokenizer;
  SpellingWatch watch(tokenizer, path, observer);
  std::vector<io::AnswerRow> rows;
  size_t bytes = 0;
  int64_t unended = 0;
  int64_t empty = 0;
  bool has_strings = false;
  const auto flush = [&] {
    own = for_answers(own, rows, observer);
    for (size_t row = 0; const auto& [tokens, answers] : encode_answers(own, rows, adds_eos)) {
      std::vector<int32_t> labels(tokens.size());
      for (const auto& [begin, end] : answers) {
        std::fill(labels.begin() + begin, labels.begin() + end, 1);
        unended += rows[row].chat.empty() || own.is_special(tokens[end - 1]) ? 0 : 1;
      }
      corpus.add(tokens);
      corpus.add_labels(labels);
      corpus.end_document();
      ++row;
    }
    rows.clear();
    bytes = 0;
  };
  io::for_each_answer_row(path, reading, observer, [&](io::AnswerRow row) {
    watch.see(row.chat + row.prompt + std::string(without_last_eos(tokenizer, row.completion)));
    bytes += row.chat.size() + row.prompt.size() + row.completion.size() + sizeof row;
    empty += row.has_empty_answer ? 1 : 0;
    has_strings |= row.chat.empty();
    rows.push_back(std::move(row));
    if (bytes > 1 << 23) flush();
  });
  flush();
  if (!adds_eos && !has_strings)
    io::fail_in(path, "data.eos does not apply to chats, which their template ends");
  if (empty > 0)
    observer.warn(io::about(
        path, "an answer is empty in {} of its rows, which teaches the model to stop at once.", empty));
  if (unended > 0)
    observer.warn(io::about(
        path, "the chat template ends {} answers with no special token, so generation may not stop there.",
        unended));
  return {own.has_chat_template() == tokenizer.has_chat_template() ? "prompt" : plain_prompt_label,
          answer_label};
}

bool has_answers(const Corpus& corpus) {
  return corpus.label_names.size() == 2 && corpus.label_names[1] == answer_label;
}

bool has_plain_template(const Corpus& corpus) {
  return has_answers(corpus) && corpus.label_names[0] == plain_prompt_label;
}

std::vector<AnswerTokens::Span> answers_in(const Corpus& corpus, int64_t document) {
  const auto labels =
      corpus.labels.subspan(corpus.starts[document], corpus.starts[document + 1] - corpus.starts[document]);
  std::vector<AnswerTokens::Span> answers;
  for (auto begin = std::ranges::find(labels, 1); begin != labels.end();) {
    const auto end = std::find(begin, labels.end(), 0);
    answers.push_back({begin - labels.begin(), end - labels.begin()});
    begin = std::find(end, labels.end(), 1);
  }
  return answers;
}

}  // namespace grille::train
