#include "grille/audit/model_subject.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "grille/mask/masks.h"
#include "offered/core/fail.h"
#include "offered/infer/blanks.h"
#include "offered/infer/decoder.h"

namespace grille::audit {
namespace {

std::string python_text(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text)
    quoted += letter == '\'' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
  return quoted + "'";
}

class ModelSubject : public Subject {
 public:
  ModelSubject(Model model, ModelSetting setting, const Observer& observer)
      : model_(std::move(model)),
        setting_(std::move(setting)),
        masks_(model_.config(), setting_.mask, observer) {
    const ModelConfig& config = model_.config();
    description_ = {
        .name = setting_.source,
        .vocab_size = config.vocab_size,
        .max_length = config.max_length,
        .masks = setting_.declared ? std::vector{*setting_.declared} : masks_.of_each_layer(),
        .layers = config.layers,
        .is_large = (12 * config.layers * config.width + config.vocab_size) * config.width > 50'000'000};
    if (config.labels.empty() && config.has_head) description_.predicts = config.predicts;
    description_.targets_read_all = masks_.distinct() == std::vector{masks::full()};
    description_.has_cache = config.predicts == Predicts::next_token && config.family != "xlnet";
    if (description_.has_cache && config.labels.empty()) description_.generating_modes = description_.modes;
    if (!description_.has_cache)
      description_.skipped.push_back({.check = "cache", .reason = "it does not decode."});
    if (description_.predicts == Predicts::masked && !setting_.mask_token)
      fail("audit: a masked model needs its mask token.");
    std::vector<Mask>& declared = description_.masks;
    for (int64_t layer = 0; layer < config.layers; ++layer)
      description_.least_masks.push_back(declared[layer % declared.size()]);
    if (std::ranges::count(declared, declared[0]) == std::ssize(declared))
      declared.erase(declared.begin() + 1, declared.end());
    if (masks_.length()) {
      if (!declared[0].length()) declared[0] = declared[0] & masks::documents({*masks_.length()});
      for (const char* check : {"padding", "packing"})
        description_.skipped.push_back({.check = check, .reason = "the mask holds data for one length."});
    } else {
      description_.calls = {{"padding", "padding", "a padding mask"},
                            {"packing", "documents", "a documents mask"}};
    }
  }

  const Description& description() const override { return description_; }

  Outputs run(const Input& input) override {
    if (input.gradient) throw Refusal("a model that is loaded to run has none.");
    Outputs outputs;
    const Tensor states = input.prompt > 0       ? run_generating(input)
                          : input.chunks.empty() ? run_whole(input, outputs)
                                                 : run_cached(input, outputs);
    const Tensor logits = model_.config().has_head ? model_.head(states) : states;
    outputs.tokens = logits.reshaped({input.batch, input.length, logits.extent(1)});
    return outputs;
  }

  std::string reproduce(const Input& first, const Input& second, const Match& match) const override {
    const std::string mask = setting_.mask ? python_text(setting_.mask->to_string()) : "None";
    const auto is_plain = [](const Input& input) {
      return input.batch == 1 && input.call.empty() && input.chunks.empty() && input.prompt == 0 &&
             input.ranks.empty() && input.blanks.empty();
    };
    if (!is_plain(first) || !is_plain(second)) {
      return fmt::format("print(grille.audit(grille.Model({}), mask={}, lengths=[{}], seed={}))",
                         python_text(setting_.source), mask, first.length, first.seed);
    }
    return fmt::format(
        "model = grille.Model({0})\na = model.logits({2}, {1})\nb = model.logits({3}, {1})\n"
        "print(abs(a[{4}] - b[{5}]).max())",
        python_text(setting_.source), mask, first.tokens, second.tokens, match.first.position,
        match.second.position);
  }

 private:
  static void watch(Sequence& sequence, int64_t position, Outputs& outputs) {
    sequence.on_layer = [position, &outputs](int64_t layer, ConstMatrix states) {
      outputs.layers.push_back(
          {fmt::format("layer {}", layer), {states.row(position), states.row(position) + states.columns}});
    };
  }

  Tensor run_whole(const Input& input, Outputs& outputs) const {
    std::vector<Sequence> batch(input.batch);
    for (int64_t row = 0; row < input.batch; ++row) {
      Sequence& sequence = batch[row];
      const auto tokens = std::span(input.tokens).subspan(row * input.length, input.length);
      sequence.tokens.assign(tokens.begin(), tokens.end());
      LayerMasks own = masks_;
      if (!input.keep.empty()) {
        const auto keep = std::span(input.keep).subspan(row * input.length, input.length);
        const int64_t real = std::ranges::count(keep, 1);
        const int64_t start = real == 0 ? 0 : std::ranges::find(keep, 1) - keep.begin();
        own = real == 0 ? masks_.wrapped([](const Mask&) { return ~masks::full(); })
                        : masks_.placed(start, real);
        sequence.positions =
            masks::padding(std::vector<int64_t>(keep.begin(), keep.end())).positions(input.length);
      } else if (!input.documents.empty()) {
        own =
            masks_.wrapped([&](const Mask& mask) { return masks::documents(input.documents_of(row), mask); });
      }
      sequence.masks = own.of_each_layer();
      std::vector<int64_t> all(input.length);
      std::iota(all.begin(), all.end(), 0);
      if (!input.ranks.empty()) sequence = in_order(sequence.tokens, input.ranks, all, own);
      if (!input.blanks.empty())
        sequence = with_blanks(sequence.tokens, input.blanks, *setting_.mask_token, own);
      sequence.outputs = all;
      if (input.watch && input.watch->row == row) watch(sequence, input.watch->position, outputs);
    }
    return model_.hidden(batch);
  }

  Tensor run_cached(const Input& input, Outputs& outputs) const {
    const LayerMasks placed = masks_.placed(0, input.length);
    const std::vector<bool> exact = placed.exact_cuts(input.length);
    const std::vector<int64_t> positions = masks_.positions(input.length);
    Tensor states = Tensor::empty({input.length, model_.config().width});
    KvCache cache(model_.config());
    for (const int64_t size : input.chunks) {
      const int64_t start = cache.length();
      if (!exact[start]) throw Refusal("under the mask that it runs with, the cache is not exact there.");
      Sequence sequence{.tokens = {&input.tokens[start], &input.tokens[start] + size},
                        .masks = placed.of_each_layer(),
                        .positions = {&positions[start], &positions[start] + size},
                        .cache = &cache};
      const int64_t watched = input.watch ? input.watch->position - start : -1;
      if (watched >= 0 && watched < size) watch(sequence, watched, outputs);
      const Tensor own = model_.hidden({&sequence, 1});
      std::ranges::copy(own.floats(), states.rows(start, start + size).floats().data());
    }
    return states;
  }

  Tensor run_generating(const Input& input) const {
    const ModelConfig& config = model_.config();
    Tensor states = Tensor::zeros({input.length, config.width});
    Decoder decoder(config, masks_, input.length, KvCache(config),
                    {input.tokens.begin(), input.tokens.begin() + input.prompt});
    while (decoder.count() < input.length) {
      const Sequence sequence = decoder.next();
      const Tensor own = model_.hidden({&sequence, 1});
      if (sequence.outputs->empty()) continue;
      std::ranges::copy(own.floats(), states.rows(decoder.count() - 1, decoder.count()).floats().data());
      decoder.push(input.tokens[decoder.count()]);
    }
    return states;
  }

  Model model_;
  ModelSetting setting_;
  LayerMasks masks_;
  Description description_;
};

}  // namespace

std::unique_ptr<Subject> subject_of(const LanguageModel& language_model, ModelSetting setting,
                                    const Observer& observer) {
  const ModelConfig& config = language_model.model.config();
  if (config.predicts == Predicts::masked && config.labels.empty())
    setting.mask_token = mask_token_of(config, language_model.tokenizer);
  return subject_of(language_model.model, std::move(setting), observer);
}

std::unique_ptr<Subject> subject_of(Model model, ModelSetting setting, const Observer& observer) {
  return std::make_unique<ModelSubject>(std::move(model), std::move(setting), observer);
}

}  // namespace grille::audit
