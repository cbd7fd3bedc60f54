#include <algorithm>

#include "grille/infer/fill.h"
#include "infer/logits.h"
#include "infer/passes.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/infer/blanks.h"
#include "offered/infer/prompt.h"

namespace grille {

std::vector<double> Cloze::hits(int64_t guesses) const {
  return map_to_vector(ranks, [&](int64_t rank) { return rank < guesses ? 1.0 : 0.0; });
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
  warn_if_too_long(model.config(), result.length, observer);
  const auto room = static_cast<size_t>(room_in(result.length, tokenizer));
  const LayerMasks masks(model.config(), options.mask, observer);
  std::vector<std::vector<Token>> sequences;
  std::vector<std::pair<size_t, int64_t>> places;
  int64_t unknown = 0;
  const auto is_full = [&] { return std::ssize(places) >= options.most_tokens.value_or(INT64_MAX); };
  for (size_t document = 0; document < documents.size() && !is_full(); ++document) {
    const std::vector<Token> all = encode_after(tokenizer, {}, documents[document]);
    for (size_t first = 0; first < all.size() && !is_full(); first += room) {
      const std::vector<Token>& own = sequences.emplace_back(
          wrapped(std::span(all).subspan(first, std::min(room, all.size() - first)), tokenizer));
      const int64_t end = std::ssize(own) - std::ssize(tokenizer.special().suffix);
      for (int64_t position = std::ssize(tokenizer.special().prefix); position < end && !is_full();
           ++position) {
        if (tokenizer.is_special(own[position]))
          ++unknown;
        else
          places.emplace_back(sequences.size() - 1, position);
      }
    }
  }
  if (unknown > 0)
    observer.warn(fmt::format("{} tokens are unknown to the tokenizer, and are not scored.", unknown));
  if (places.empty()) fail("eval: the text has no token to predict.");

  while (result.losses.size() < places.size()) {
    observer.progress({"tokens", std::ssize(result.losses), std::ssize(places)});
    std::vector<Sequence> batch;
    for (int64_t tokens = 0; tokens < tokens_per_run && result.losses.size() + batch.size() < places.size();
         tokens += std::ssize(batch.back().tokens)) {
      const auto& [sequence, position] = places[result.losses.size() + batch.size()];
      batch.push_back(asking_for(language_model, sequences[sequence], {&position, 1}, 0, masks));
    }
    const Tensor all = model.head(model.hidden(batch));
    for (int64_t row = 0; row < all.extent(0); ++row) {
      const std::span<const float> logits = logits_at(all, row);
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
