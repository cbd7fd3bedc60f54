#include "study/held_out.h"

#include <algorithm>
#include <numeric>

#include "grille/core/random.h"
#include "grille/ops/rowwise.h"
#include "grille/ops/tape.h"
#include "offered/core/fail.h"
#include "offered/io/strings.h"
#include "offered/train/recipe_keys.h"
#include "study/attention_probe.h"

namespace grille::study {
namespace {

using train::Example;

struct Guess {
  double loss = 0;
  int32_t best = 0;
};

/// For each target in turn.
std::vector<Guess> guess(const Model& model, std::vector<Example> examples) {
  const train::ExampleBatch batch(examples);
  if (!batch.earlier.empty()) model.hidden(batch.earlier);
  Tensor all = model.hidden(batch.sequences);
  const Matrix states = matrix_of(all);
  constexpr int64_t block = 256;
  const ModelConfig& config = model.config();
  Tensor room = Tensor::empty({block, config.labels.empty() ? config.vocab_size : std::ssize(config.labels)});
  std::vector<Guess> guesses(states.rows);
  for (int64_t first = 0; first < states.rows; first += block) {
    const Matrix logits = matrix_of(room).slice_rows(0, std::min(block, states.rows - first));
    model.head(states.slice_rows(first, logits.rows), logits);
    for (int64_t row = 0; row < logits.rows; ++row) {
      const std::span<const float> own(logits.row(row), logits.columns);
      guesses[first + row] = {log_sum_exp(own) - own[batch.targets[first + row]],
                              static_cast<int32_t>(std::ranges::max_element(own) - own.begin())};
    }
  }
  return guesses;
}

int64_t position_of(const Example& example, size_t target) {
  return example.sequence.outputs ? (*example.sequence.outputs)[target] : static_cast<int64_t>(target);
}

/// Without anything after its last scored position, which alone is kept.
Example prefix_of(const Example& example) {
  const int64_t last = position_of(example, example.targets.size() - 1);
  Example prefix{example.sequence, {example.targets.back()}};
  prefix.sequence.tokens.resize(last + 1);
  prefix.sequence.outputs = {last};
  return prefix;
}

Sample sample_of(const LanguageModel& language_model, const Example& example,
                 std::span<const Guess> guesses) {
  const ModelConfig& config = language_model.model.config();
  const auto spell = [&](std::span<const Token> tokens) {
    std::string bytes = language_model.tokenizer.decode(tokens, true);
    return io::take_characters(bytes);
  };
  const auto name = [&](int32_t target) {
    return config.labels.empty() ? spell({&target, 1}) : config.labels[target];
  };
  const std::span<const Token> tokens = example.sequence.tokens;
  constexpr int64_t most_shown = 32;
  if (config.labels.empty() && config.predicts == Predicts::next_token) {
    const int64_t end = position_of(example, guesses.size() - 1) + 1;
    return {spell(tokens.first(end).last(std::min(end, most_shown))), name(example.targets.back()),
            name(guesses.back().best)};
  }
  Sample sample{config.labels.empty() ? "" : spell(tokens)};
  int64_t done = 0;
  for (size_t target = 0; target < guesses.size() && done < most_shown; ++target) {
    sample.expected += (target > 0 ? " | " : "") + name(example.targets[target]);
    sample.predicted += (target > 0 ? " | " : "") + name(guesses[target].best);
    if (!config.labels.empty()) continue;
    sample.input += spell(tokens.subspan(done, position_of(example, target) - done)) + " ___ ";
    done = position_of(example, target) + 1;
  }
  if (config.labels.empty())
    sample.input += spell(tokens.subspan(done, std::min<int64_t>(12, std::ssize(tokens) - done)));
  return sample;
}

class HeldOut {
 public:
  HeldOut(const LanguageModel& language_model, std::span<const Mask> masks)
      : language_model_(language_model),
        config_(language_model.model.config()),
        masks_(masks),
        probe_(language_model) {}

  void add(std::vector<Example> examples) {
    for (Example& example : examples) {
      if (example.sequence.masks.empty()) example.sequence.masks.assign(masks_.begin(), masks_.end());
    }
    if (found_.masks.empty()) {
      const Sequence& first = examples[0].sequence;
      std::vector<Mask> all = first.masks;
      all.insert(all.end(), first.query_masks.begin(), first.query_masks.end());
      found_.masks = draw_masks(all, std::ssize(first.tokens), config_.heads);
    }
    const std::vector<Guess> guesses = guess(language_model_.model, examples);
    std::span<const Guess> rest = guesses;
    for (const Example& example : examples) {
      count(example, rest.first(example.targets.size()));
      rest = rest.subspan(example.targets.size());
      probe_.add(example.sequence);
    }
    if (!config_.labels.empty() || config_.predicts != Predicts::next_token) return;
    std::ranges::transform(examples, examples.begin(), prefix_of);
    size_t index = 0;
    for (const Guess& last : guess(language_model_.model, examples))
      prefix_hits_.push_back(last.best == examples[index++].targets[0] ? 1 : 0);
  }

  Measurement finish() {
    const double targets = std::accumulate(counts_.begin(), counts_.end(), 0.0);
    const Score loss{std::accumulate(losses_.begin(), losses_.end(), 0.0) / targets};
    found_.scores = {
        {"loss", loss}, {"perplexity", exponential_of(loss)}, {"accuracy", {hits_ / targets, {}, true}}};
    if (!prefix_hits_.empty()) found_.scores["prefix_accuracy"] = accuracy_of(prefix_hits_);
    for (size_t position = 0; position < counts_.size(); ++position)
      found_.loss_by_position.push_back(counts_[position] > 0 ? losses_[position] / counts_[position] : -1);
    found_.basis = std::to_string(targets_);
    found_.cut = std::to_string(cut_);
    probe_.finish(found_);
    return found_;
  }

 private:
  void count(const Example& example, std::span<const Guess> guesses) {
    if (found_.samples.size() < sample_count)
      found_.samples.push_back(sample_of(language_model_, example, guesses));
    cut_ = fold_in(cut_, guesses.size());
    losses_.resize(std::max(losses_.size(), example.sequence.tokens.size()));
    counts_.resize(losses_.size());
    for (size_t target = 0; target < guesses.size(); ++target) {
      losses_[position_of(example, target)] += guesses[target].loss;
      ++counts_[position_of(example, target)];
      targets_ = fold_in(targets_, example.targets[target]);
      hits_ += guesses[target].best == example.targets[target] ? 1 : 0;
    }
  }

  const LanguageModel& language_model_;
  const ModelConfig& config_;
  std::span<const Mask> masks_;
  AttentionProbe probe_;
  Measurement found_;
  // By position.
  std::vector<double> losses_;
  std::vector<double> counts_;
  double hits_ = 0;
  // Hashes of the targets, and of how many each sequence has.
  uint64_t targets_ = 0;
  uint64_t cut_ = 0;
  std::vector<double> prefix_hits_;
};

}  // namespace

Measurement measure_held_out(const LanguageModel& language_model, const train::Recipe& recipe,
                             const Observer& observer) {
  const train::PreparedRun run =
      train::prepare_run(recipe, observer, !language_model.model.config().has_family_head);
  const std::string objective = *train::FullRecipe(recipe).objective;
  const ModelConfig& wanted = run.model;
  const ModelConfig& config = language_model.model.config();
  if (wanted.predicts != config.predicts || wanted.labels != config.labels)
    fail("the model was not trained for the objective {} on such data.", objective);
  HeldOut held_out(language_model, wanted.masks);
  bool is_empty = true;
  run.for_each_valid([&](int64_t index, std::vector<Example> examples) {
    observer.progress({"held-out batches", index});
    if (examples.empty()) return true;
    held_out.add(std::move(examples));
    is_empty = false;
    return run.has_validation;
  });
  if (is_empty) fail("the held-out data holds nothing to predict.");
  Measurement found = held_out.finish();
  if (!run.has_validation) found.scores.clear();
  found.basis = objective + (run.has_validation ? found.basis : run.corpus_key);
  if (config.labels.empty()) found.vocabulary = token_basis(language_model.tokenizer);
  return found;
}

}  // namespace grille::study
