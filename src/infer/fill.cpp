#include "grille/infer/fill.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "infer/logits.h"
#include "offered/core/fail.h"
#include "offered/infer/blanks.h"
#include "offered/infer/prompt.h"
#include "offered/io/strings.h"

namespace grille {
namespace {

struct TextWithBlanks {
  std::vector<Token> tokens;
  std::vector<int64_t> blanks;
  std::vector<std::string> parts;  // of the text, around the blanks
  bool takes_space = false;        // most tokens carry the space before them, so a blank takes that too
};

bool carries_spaces(const Tokenizer& tokenizer) {
  try {
    return encode_after(tokenizer, "a", " a").size() == 1;
  } catch (const Error&) {  // it knows only a few whole words
    return true;
  }
}

TextWithBlanks read_blanks(const Tokenizer& tokenizer, std::string_view given) {
  constexpr std::string_view blank = "[MASK]";
  const std::optional<Token> own = tokenizer.special().mask;
  const std::string spelling = own ? tokenizer.decode({&*own, 1}, true) : "";
  const std::string text = spelling.empty() ? std::string(given) : io::replaced(given, spelling, blank);
  TextWithBlanks read{.tokens = tokenizer.special().prefix, .takes_space = carries_spaces(tokenizer)};
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(blank, begin), text.size());
    std::string_view part = std::string_view(text).substr(begin, end - begin);
    read.parts.emplace_back(part);
    if (read.takes_space && end < text.size() && part.ends_with(' ')) part.remove_suffix(1);
    for (const Token token : encode_after(tokenizer, begin == 0 ? "" : ".", part, false))
      read.tokens.push_back(token);
    if (end < text.size()) {
      read.blanks.push_back(std::ssize(read.tokens));
      read.tokens.push_back(0);
    }
    begin = end + blank.size();
  }
  read.tokens.insert(read.tokens.end(), tokenizer.special().suffix.begin(), tokenizer.special().suffix.end());
  // A mask token that takes the spaces before it was made to stand in a text, and is tokenized there, as in
  // transformers.
  if (!own || spelling.empty() ||
      tokenizer.encode(" " + spelling, {.add_special_tokens = false}) != std::vector{*own})
    return read;
  read.tokens = tokenizer.encode(io::replaced(text, blank, spelling));
  std::vector<int64_t> blanks;
  for (int64_t index = 0; index < std::ssize(read.tokens); ++index) {
    if (read.tokens[index] == *own) blanks.push_back(index);
  }
  if (blanks.size() != read.blanks.size())
    fail("fill: the tokenizer reads {} of the {} blanks. Put a space around each.", blanks.size(),
         read.blanks.size());
  read.blanks = std::move(blanks);
  return read;
}

std::vector<Filling::Candidate> best_of(std::span<const float> logits, int64_t count,
                                        const Tokenizer& tokenizer, std::optional<Token> own_mask) {
  const double normaliser = finite_normaliser(logits);
  std::vector<Token> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  count = std::min(count, std::ssize(ids));
  std::ranges::partial_sort(ids, ids.begin() + count, {},
                            [&](Token id) { return std::pair(-logits[id], id); });
  std::vector<Filling::Candidate> best;
  for (const Token id : std::span(ids).first(count)) {
    std::string bytes = id == own_mask ? "[MASK]" : tokenizer.decode({&id, 1}, true);
    const std::string whole = io::take_characters(bytes);
    best.push_back({id, whole + (bytes.empty() ? "" : "\uFFFD"), std::exp(logits[id] - normaliser)});
  }
  return best;
}

/// The user's own text, with each blank as its token is spelled after those before it.
std::string spliced(const TextWithBlanks& read, const Filling& filling, const Tokenizer& tokenizer) {
  std::string text;
  for (size_t index = 0; index < read.blanks.size(); ++index) {
    const auto before = std::span(read.tokens).first(read.blanks[index]);
    std::string piece = TextStream(tokenizer, before).push(read.tokens[read.blanks[index]]);
    if (piece.empty()) piece = (read.takes_space ? " " : "") + filling.blanks[index][0].token;
    text += read.parts[index];
    if (read.takes_space && text.ends_with(' ') && !tokenizer.decode(before).empty())
      text.pop_back();
    else if (read.takes_space && piece.starts_with(' '))
      piece.erase(0, 1);
    text += piece;
  }
  return text + read.parts.back();
}

}  // namespace

Filling fill(const LanguageModel& language_model, std::string_view text, const FillOptions& options,
             const Observer& observer) {
  const Model& model = language_model.model;
  check_fills(model.config(), "fill");
  if (options.top_k < 1) fail("fill: top-k must be at least 1, not {}.", options.top_k);
  TextWithBlanks read = read_blanks(language_model.tokenizer, text);
  std::vector<Token>& tokens = read.tokens;
  const std::vector<int64_t>& blanks = read.blanks;
  if (blanks.empty()) fail("fill: the text has no [MASK].");
  if (model.config().bounded && std::ssize(tokens) > model.config().max_length)
    fail("fill: the text has {} tokens but the model has only {} positions.", tokens.size(),
         model.config().max_length);
  warn_if_too_long(model.config(), std::ssize(tokens), observer);
  const LayerMasks masks(model.config(), options.mask, observer);
  Filling result;
  while (result.blanks.size() < blanks.size()) {
    const Sequence sequence = asking_for(language_model, tokens, blanks, result.blanks.size(), masks);
    const Tensor logits = model.head(model.hidden({&sequence, 1}));
    for (int64_t row = 0; row < logits.extent(0); ++row) {
      result.blanks.push_back(best_of(logits_at(logits, row), options.top_k, language_model.tokenizer,
                                      model.config().mask_token));
      tokens[blanks[result.blanks.size() - 1]] = result.blanks.back()[0].id;
    }
  }
  result.text = spliced(read, result, language_model.tokenizer);
  return result;
}

}  // namespace grille
