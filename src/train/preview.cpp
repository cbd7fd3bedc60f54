#include "grille/train/preview.h"

#include <bit>

#include "offered/io/strings.h"
#include "train/setup.h"

namespace grille::train {
namespace {

ExamplePreview preview_of(const Example& example, const Setup& setup) {
  const ModelConfig& config = setup.model->config();
  const Sequence& sequence = example.sequence;
  ExamplePreview preview{sequence.tokens,
                         std::vector<bool>(sequence.tokens.size()),
                         {},
                         {},
                         sequence.masks.empty() ? config.masks : sequence.masks,
                         std::ssize(sequence.tokens)};
  const auto spelled = [&](std::span<const Token> tokens) {
    std::string bytes = setup.tokenizer->decode(tokens, true);
    return io::take_characters(bytes);
  };
  const bool shifts = config.labels.empty() && config.predicts == Predicts::next_token;
  const bool is_pooled = !config.labels.empty() && config.pooling != Pooling::none;
  for (size_t index = 0; index < example.targets.size(); ++index) {
    const int32_t target = example.targets[index];
    if (!shifts)
      preview.predicted.push_back(
          config.labels.empty()                    ? spelled({&target, 1})
          : config.problem == Problem::regression  ? fmt::to_string(std::bit_cast<float>(target))
          : config.problem == Problem::multi_label ? fmt::format("{}: {}", config.labels[index], target)
                                                   : config.labels[target]);
    if (is_pooled) continue;
    const size_t place = (sequence.outputs ? (*sequence.outputs)[index] : index) + (shifts ? 1 : 0);
    if (place == preview.tokens.size()) preview.tokens.push_back(target);
    preview.is_target.resize(preview.tokens.size());
    preview.is_target[place] = true;
  }
  size_t done = 0;
  for (size_t end = 1; end <= preview.tokens.size(); ++end) {
    if (end < preview.tokens.size() && preview.is_target[end] == preview.is_target[end - 1]) continue;
    const std::string text = spelled(std::span(preview.tokens).first(end));
    preview.parts.push_back({text.substr(std::exchange(done, text.size())), preview.is_target[end - 1]});
  }
  return preview;
}

}  // namespace

Preview preview(const Recipe& recipe, int64_t count, const Observer& observer) {
  check_recipe(recipe);
  const Setup setup = with_recipe_keys(observer, [&](const Observer& own) { return Setup(recipe, own); });
  Preview result{setup.train->documents(), std::ssize(setup.train->tokens), setup.steps()};
  const Batches batches = setup.batches(Setup::Part::training, true);
  for (Cursor cursor; cursor.epoch == 0 && std::ssize(result.examples) < count;) {
    for (const Example& example : setup.objective->examples(*setup.train, batches.next(cursor), 0)) {
      if (std::ssize(result.examples) < count) result.examples.push_back(preview_of(example, setup));
    }
  }
  return result;
}

}  // namespace grille::train
