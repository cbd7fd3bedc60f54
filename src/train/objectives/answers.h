#pragma once

#include "offered/infer/answers.h"
#include "train/objectives/objective.h"

/// Corpora of prompts with answers. A token's label says whether it is in an answer.
namespace grille::train {

/// Returns the labels' names.
std::vector<std::string> tokenize_answers(const std::string& path, const io::DataOptions& reading,
                                          bool adds_eos, const Tokenizer& tokenizer, CorpusWriter& corpus,
                                          const Observer& observer);

bool has_answers(const Corpus& corpus);
/// Whether its chats went through the plain template.
bool has_plain_template(const Corpus& corpus);

/// Counted from the document's start.
std::vector<AnswerTokens::Span> answers_in(const Corpus& corpus, int64_t document);

}  // namespace grille::train
