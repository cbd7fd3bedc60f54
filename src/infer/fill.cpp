#include "grille/infer/fill.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "grille/ops/rowwise.h"
#include "infer/blanks.h"
#include "infer/prompt.h"
#include "text/utf8.h"

namespace grille {
namespace {

void check_fills(const ModelConfig& config, std::string_view job) {
  if (!config.labels.empty() || config.predicts == Predicts::next_token)
    fail("{}: this model predicts {}. It takes a masked or a permutation model.", job,
         config.labels.empty() ? "the next token" : "labels");
}

/// Asks a permutation model for blank number `turn`, from the other tokens and the blanks before it. A masked
/// model answers for all the blanks.
Sequence asking_for(const LanguageModel& language_model, std::vector<Token> tokens,
                    std::span<const int64_t> blanks, size_t turn, const LayerMasks& masks) {
  const ModelConfig& config = language_model.model.config();
  if (config.predicts == Predicts::masked)
    return with_blanks(std::move(tokens), {blanks.begin(), blanks.end()},
                       mask_token_of(config, language_model.tokenizer), masks);
  std::vector<int64_t> ranks(tokens.size());
  if (config.orders_context) std::iota(ranks.begin(), ranks.end(), 0);
  int64_t next_rank = std::ssize(tokens);
  for (const int64_t position : blanks) ranks[position] = next_rank++;
  return in_order(std::move(tokens), ranks, {blanks[turn]}, masks);
}

double finite_normaliser(std::span<const float> logits) {
  const double normaliser = log_sum_exp(logits);
  if (!std::isfinite(normaliser)) fail("model: its logits are not finite. Its weights may be damaged.");
  return normaliser;
}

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
  const std::string text = spelling.empty() ? std::string(given) : text::replaced(given, spelling, blank);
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
    const std::string whole = text::take_characters(bytes);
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
  const LayerMasks masks(model.config(), options.mask, observer);
  Filling result;
  while (result.blanks.size() < blanks.size()) {
    const Sequence sequence = asking_for(language_model, tokens, blanks, result.blanks.size(), masks);
    const Tensor logits = model.head(model.hidden({&sequence, 1}));
    for (int64_t row = 0; row < logits.extent(0); ++row) {
      result.blanks.push_back(best_of(logits.floats().subspan(row * logits.extent(1), logits.extent(1)),
                                      options.top_k, language_model.tokenizer, model.config().mask_token));
      tokens[blanks[result.blanks.size() - 1]] = result.blanks.back()[0].id;
    }
  }
  result.text = spliced(read, result, language_model.tokenizer);
  return result;
}

void check_cloze(const ModelConfig& config, const ClozeOptions& options) {
  check_fills(config, "cloze");
  if (config.bounded && options.length > config.max_length)
    fail("eval: the length is {}, but the model has only {} positions.", *options.length, config.max_length);
}

Cloze measure_cloze(const LanguageModel& language_model, std::span<const std::string> documents,
                    const ClozeOptions& options, const Observer& observer) {
  const Model& model = language_model.model;
  const Tokenizer& tokenizer = language_model.tokenizer;
  check_cloze(model.config(), options);
  Cloze result{options.length.value_or(std::min<int64_t>(model.config().max_length, 128))};
  const auto room = static_cast<size_t>(room_in(result.length, tokenizer));
  const LayerMasks masks(model.config(), options.mask, observer);
  std::vector<std::vector<Token>> sequences;
  std::vector<std::pair<size_t, int64_t>> places;
  const auto is_full = [&] { return std::ssize(places) >= options.most_tokens.value_or(INT64_MAX); };
  for (size_t document = 0; document < documents.size() && !is_full(); ++document) {
    const std::vector<Token> all = encode_after(tokenizer, {}, documents[document]);
    for (size_t first = 0; first < all.size() && !is_full(); first += room) {
      const std::vector<Token>& own = sequences.emplace_back(
          wrapped(std::span(all).subspan(first, std::min(room, all.size() - first)), tokenizer));
      for (int64_t position = 0; position < std::ssize(own) && !is_full(); ++position) {
        if (!tokenizer.is_special(own[position])) places.emplace_back(sequences.size() - 1, position);
      }
    }
  }
  if (places.empty()) fail("eval: the text has no token to predict.");

  while (result.losses.size() < places.size()) {
    observer.progress({"tokens", std::ssize(result.losses), std::ssize(places)});
    std::vector<Sequence> batch;
    for (size_t tokens = 0; tokens < 1024 && result.losses.size() + batch.size() < places.size();
         tokens += batch.back().tokens.size()) {
      const auto& [sequence, position] = places[result.losses.size() + batch.size()];
      batch.push_back(asking_for(language_model, sequences[sequence], {&position, 1}, 0, masks));
    }
    const Tensor all = model.head(model.hidden(batch));
    for (int64_t row = 0; row < all.extent(0); ++row) {
      const std::span<const float> logits = all.floats().subspan(row * all.extent(1), all.extent(1));
      const Token token = sequences[places[result.losses.size()].first][places[result.losses.size()].second];
      result.losses.push_back(finite_normaliser(logits) - logits[token]);
      result.ranks.push_back(
          std::ranges::count_if(logits, [&](float other) { return other > logits[token]; }) +
          std::ranges::count(logits.first(token), logits[token]));
    }
  }
  observer.progress({"tokens", std::ssize(places), std::ssize(places)});
  return result;
}

}  // namespace grille
