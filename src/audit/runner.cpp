#include "audit/runner.h"

#include <algorithm>

#include "grille/core/threads.h"
#include "offered/core/fail.h"

namespace grille::audit {

Runner::Runner(Subject& subject, std::string mode, uint64_t seed)
    : subject_(subject), mode_(std::move(mode)), seed_(seed), random_(seed) {
  const Description& model = description();
  for (Token token = 0; token < model.vocab_size; ++token) {
    if (token != model.pad && std::ranges::count(model.special_tokens, token) == 0)
      ordinary_.push_back(token);
  }
  if (ordinary_.size() < 2) fail("audit: changing a token takes two that are neither pads nor special.");
}

// After a random start the tokens count up, so that a long input can be written in one line. Repeats would do
// that too, but trained models magnify their rounding on those.
Input Runner::input(int64_t length, int64_t batch) const {
  constexpr int64_t random_tokens = 23;
  Input made{.batch = batch, .length = length, .mode = mode_, .seed = seed_};
  Random random(Random(seed_).bits());
  for (int64_t index = 0; index < batch * length; ++index) {
    made.tokens.push_back(index % length < random_tokens
                              ? ordinary_[random.between(0, std::ssize(ordinary_) - 1)]
                              : shifted(made.tokens.back(), 1));
  }
  return made;
}

Token Runner::shifted(Token token, int64_t steps) const {
  return ordinary_[(std::ranges::lower_bound(ordinary_, token) - ordinary_.begin() + steps) %
                   ordinary_.size()];
}

Input Runner::changed(Input input, int64_t first, int64_t count) {
  for (Token& token : std::span(input.tokens).subspan(first, count))
    token = shifted(token, random_.between(1, std::ssize(ordinary_) - 1));
  return input;
}

Input Runner::relabelled(Input input, int64_t steps) const {
  for (Token& token : input.tokens) {
    if (std::ranges::binary_search(ordinary_, token)) token = shifted(token, steps);
  }
  return input;
}

Token Runner::pad() const {
  return description().pad.value_or(ordinary_[0]);
}

Outputs Runner::run(const Input& input) {
  const auto known = std::ranges::find(recent_, input, &std::pair<Input, Outputs>::first);
  const bool is_known = known != recent_.end();
  Outputs outputs = is_known ? known->second : Outputs();
  if (is_known) recent_.erase(known);
  if (recent_.size() == 2) recent_.pop_front();  // logits are large
  if (!is_known) outputs = run_again(input);
  return recent_.emplace_back(input, std::move(outputs)).second;
}

Outputs Runner::run_again(const Input& input) {
  poll_interrupt();
  Outputs outputs = subject_.run(input);
  const Tensor& tokens = outputs.tokens;
  const Tensor& pooled = outputs.pooled;
  if (!tokens.defined() && !pooled.defined()) throw Refusal("it gave no outputs.");
  if ((tokens.defined() &&
       (tokens.rank() != 3 || tokens.extent(0) != input.batch || tokens.extent(1) != input.length)) ||
      (pooled.defined() && (pooled.rank() != 2 || pooled.extent(0) != input.batch))) {
    throw Refusal(fmt::format("it gave {} for tokens of [{}, {}].",
                              to_string((tokens.defined() ? tokens : pooled).shape()), input.batch,
                              input.length));
  }
  return outputs;
}

Input row_of(const Input& input, int64_t row) {
  const auto own = [&](const auto& all) {
    return all.empty()
               ? all
               : std::vector(all.begin() + row * input.length, all.begin() + (row + 1) * input.length);
  };
  Input alone = input;
  alone.batch = 1;
  alone.tokens = own(input.tokens);
  alone.keep = own(input.keep);
  alone.documents = input.documents_of(row);
  return alone;
}

}  // namespace grille::audit
