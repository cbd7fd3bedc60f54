#include "train/objectives/targets.h"

#include <algorithm>
#include <cmath>

#include "grille/mask/cache.h"
#include "offered/infer/blanks.h"
#include "offered/io/message.h"

namespace grille::train {
namespace {

/// From 1 to 5, with a probability in proportion to 1 / n.
int64_t draw_span(Random& random) {
  double left = random.uniform() * (1 + 1.0 / 2 + 1.0 / 3 + 1.0 / 4 + 1.0 / 5);
  int64_t length = 1;
  for (; length < 5 && left >= 1 / static_cast<double>(length); ++length)
    left -= 1 / static_cast<double>(length);
  return length;
}

// Each span lies somewhere in a stretch that is 1 / share times as long. The first stretch may start before
// the text, so that no position is chosen more often than another.
std::vector<int64_t> draw_spans(std::span<const int64_t> candidates, double share, Random& random) {
  std::vector<int64_t> chosen;
  for (int64_t start = -random.between(0, std::lround(10 / share)); start < std::ssize(candidates);) {
    const int64_t length = draw_span(random);
    const auto stretch = static_cast<int64_t>(static_cast<double>(length) / share + random.uniform());
    const int64_t first = start + random.between(0, stretch - length);
    for (int64_t index = std::max<int64_t>(first, 0);
         index < std::min(first + length, std::ssize(candidates)); ++index)
      chosen.push_back(candidates[index]);
    start += stretch;
  }
  return chosen;
}

}  // namespace

std::vector<std::string> ClozeObjective::tokenize(const std::string& path, const Tokenizer& tokenizer,
                                                  io::Labels /*labels*/, CorpusWriter& corpus) const {
  tokenize_between(path, tokenizer, {}, corpus);
  return {};
}

void ClozeObjective::prepare(const Task& task) {
  tokenizer_ = &task.tokenizer;
  masks_.emplace(task.model, std::nullopt, Observer());
  room_in(task.length, task.tokenizer);
  const Extent extent{task.length, task.length, 1, task.model.heads};
  if (std::ranges::none_of(masks_->distinct(),
                           [&](const Mask& mask) { return find_later_key(mask, extent).has_value(); }))
    observer_.warn(
        "the mask shows no later token, so targets are predicted from their left alone. For both sides, "
        "leave it out.");
  if (std::ranges::all_of(task.corpus.tokens, [&](Token token) { return task.tokenizer.is_special(token); }))
    io::fail_in(recipe_.data.train.value_or(recipe_.source),
                "all its tokens are unknown to the tokenizer, so there is nothing to predict");
}

Cutting ClozeObjective::cutting(int64_t length, const Corpus& /*corpus*/) const {
  return {.length = room_in(length, *tokenizer_)};
}

std::vector<int64_t> ClozeObjective::draw_targets(std::span<const Token> tokens, Random& random) const {
  std::vector<int64_t> candidates;
  for (int64_t position = 0; position < std::ssize(tokens); ++position) {
    if (!tokenizer_->is_special(tokens[position])) candidates.push_back(position);
  }
  if (candidates.empty()) return {};
  const double share = *recipe_.targets.share;
  std::vector<int64_t> spans;
  while (recipe_.targets.spans == true && spans.empty()) spans = draw_spans(candidates, share, random);
  if (!spans.empty()) return spans;
  // The count is rounded at random, so that its mean is the share.
  shuffle(candidates, random);
  candidates.resize(std::max<size_t>(
      1, static_cast<size_t>(share * static_cast<double>(candidates.size()) + random.uniform())));
  std::ranges::sort(candidates);
  return candidates;
}

}  // namespace grille::train
