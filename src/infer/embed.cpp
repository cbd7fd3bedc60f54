#include "grille/infer/embed.h"

#include <algorithm>
#include <cmath>

#include "grille/core/threads.h"
#include "infer/passes.h"
#include "infer/runs.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/nearest.h"
#include "offered/infer/label_head.h"
#include "offered/infer/prompt.h"
#include "offered/io/strings.h"
#include "offered/model/sentence_head.h"
#include "offered/text/unicode.h"

namespace grille {
namespace {

int64_t chosen_length(const ModelConfig& config, std::optional<int64_t> given, int64_t usual,
                      const char* job) {
  if (given && (*given < 1 || (config.bounded && *given > config.max_length)))
    fail("{}: {} must be from 1 to the model's {} positions, not {}.", job, option("length"),
         config.max_length, *given);
  return given.value_or(config.bounded ? std::min(usual, config.max_length) : usual);
}

/// Tokenizes a block of texts on all threads, and runs it. So the tokens of only one block are held.
std::vector<int64_t> run_blocks(int64_t total, const std::function<Joined(int64_t)>& encode,
                                const LanguageModel& language_model, const LayerMasks& masks,
                                const std::function<void(int64_t, std::span<Sequence>)>& run) {
  const int64_t block = 1024 * int64_t{thread_count()};
  const std::vector<Mask> of_each_layer = masks.of_each_layer();
  std::vector<int64_t> cut;
  for (int64_t first = 0; first < total; first += block) {
    std::vector<Joined> joined(std::min(block, total - first));
    parallel_ranges(std::ssize(joined), 8, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) joined[index] = encode(first + index);
    });
    std::vector<Sequence> sequences;
    for (Joined& own : joined) {
      if (own.is_cut) cut.push_back(first + std::ssize(sequences));
      sequences.push_back(
          sequence_of(std::move(own), language_model.model.config(), language_model.tokenizer));
      sequences.back().masks = of_each_layer;
    }
    run(first, sequences);
  }
  return cut;
}

}  // namespace

Embedder::Embedder(LanguageModel language_model, const std::string& source, const Observer& observer)
    : language_model_(std::move(language_model)),
      head_(std::make_shared<SentenceHead>(
          read_sentence_head(source, language_model_.model.config(), observer))) {
  if (head_->is_stated) return;
  const ModelConfig& config = language_model_.model.config();
  observer.warn(fmt::format(
      "{} has no modules.json, so it may not have been trained to embed. Its vector is {}, as in "
      "sentence-transformers.{}",
      source, head_->poolings[0] == SentencePooling::last ? "its last state" : "the mean of its states",
      config.labels.empty() ? "" : " " + say_its_jobs(config)));
}

int64_t Embedder::width(const EmbedOptions& options) const {
  if (options.width && (*options.width < 1 || *options.width > head_->width))
    fail("embed: {} must be from 1 to the model's {}, not {}.", option("width"), head_->width,
         *options.width);
  return options.width.value_or(head_->width);
}

int64_t Embedder::length(const EmbedOptions& options) const {
  return chosen_length(language_model_.model.config(), options.length,
                       head_->length.value_or(usual_length(language_model_)), "embed");
}

std::string Embedder::prompt_for(const EmbedOptions& options) const {
  if (options.prompt && options.prompt_name)
    fail("embed: give {} or {}, not both.", option("prompt"), option("prompt_name"));
  const std::string name = options.prompt_name.value_or(head_->default_prompt);
  const auto found = head_->prompts.find(name);
  if (options.prompt_name && found == head_->prompts.end()) {
    const auto names =
        map_to_vector(head_->prompts, [](const auto& entry) { return std::string_view(entry.first); });
    if (names.empty())
      fail("embed: the model's folder names no prompts. Give the text itself with {}.", option("prompt"));
    fail("embed: the model has no prompt '{}'. {}", name, suggest(name, names));
  }
  return options.prompt.value_or(found == head_->prompts.end() ? "" : found->second);
}

Embeddings Embedder::embed(std::span<const std::string> texts, const EmbedOptions& options,
                           const Observer& observer) const {
  const Model& model = language_model_.model;
  const Tokenizer tokenizer = honouring_literal(language_model_.tokenizer, options.literal);
  const int64_t total = std::ssize(texts);
  const int64_t columns = width(options);
  const int64_t most = length(options);
  const std::string prompt = prompt_for(options);
  const auto encode = [&](std::string_view given) {
    std::string whole = prompt + std::string(given);
    if (head_->lowercases && io::valid_length(whole) == whole.size()) whole = text::lowercase(whole);
    EncodeOptions reading{.add_special_tokens = false};
    if (options.literal) reading.literal = {{prompt.size(), whole.size()}};
    return tokenizer.join(tokenizer.encode(whole, reading), {}, most);
  };
  const std::vector<Token> alone = prompt.empty() ? std::vector<Token>() : encode({}).tokens;
  if (!prompt.empty() && std::ssize(alone) >= most)
    fail("embed: the prompt alone fills the {} tokens that a text is cut to. Shorten it, or raise {}.", most,
         option("length"));
  // As sentence-transformers counts them: with the special tokens, but for one at the end.
  const int64_t prompt_tokens =
      std::ssize(alone) - (!alone.empty() && tokenizer.is_special(alone.back()) ? 1 : 0);

  Embeddings result{Tensor::empty({total, columns})};
  const auto run_part = [&](int64_t first, std::span<const Sequence> part) {
    const Tensor vectors = head_->vectors(part, language_model_.model.last_states(part));
    if (!std::ranges::all_of(vectors.floats(), [](float value) { return std::isfinite(value); }))
      fail("embed: a vector is not finite. The model's weights may be damaged.");
    for (int64_t row = 0; row < std::ssize(part); ++row)
      std::copy_n(&vectors.floats()[row * vectors.extent(1)], columns,
                  &result.vectors.floats()[(first + row) * columns]);
  };
  result.cut = run_blocks(
      total, [&](int64_t index) { return encode(texts[index]); }, language_model_,
      LayerMasks(model.config(), options.mask, observer),
      [&](int64_t first, std::span<Sequence> block) {
        for (Sequence& sequence : block) head_->ask(sequence, prompt_tokens);
        run_in_parts(
            block, tokens_per_run,
            [&](int64_t done) { observer.progress({"embedding", first + done, total}); },
            [&](int64_t offset, std::span<const Sequence> part) { run_part(first + offset, part); });
      });
  if (options.normalize && total > 0) result.vectors = to_unit_rows(std::move(result.vectors));
  return result;
}

void say_cut(std::span<const int64_t> cut, int64_t total, int64_t length, const Observer& observer) {
  if (!cut.empty())
    observer.warn(fmt::format("{} of {} texts were cut to {} tokens, first text {}.", cut.size(), total,
                              length, cut[0] + 1));
}

Reranking rerank(const LanguageModel& language_model, std::span<const std::string> queries,
                 std::span<const std::string> texts, const RerankOptions& options, const Observer& observer) {
  const ModelConfig& config = language_model.model.config();
  if (config.labels.size() != 1 || config.pooling == Pooling::none)
    fail("rerank: this model has no head that gives one score. {}", say_its_jobs(config));
  if (queries.size() != 1 && queries.size() != texts.size())
    fail("rerank: there are {} queries for {} texts. Give one, or one for each.", queries.size(),
         texts.size());
  const int64_t total = std::ssize(texts);
  const int64_t most = chosen_length(config, options.length, usual_length(language_model), "rerank");
  const Tokenizer tokenizer = honouring_literal(language_model.tokenizer, options.literal);
  const auto tokens_of = [&](const std::string& text) {
    return tokenizer.encode(text, {.add_special_tokens = false, .all_literal = options.literal});
  };
  const std::vector<Token> common = queries.size() == 1 ? tokens_of(queries[0]) : std::vector<Token>();
  Reranking result;
  result.cut = run_blocks(
      total,
      [&](int64_t index) {
        const std::vector<Token> second = tokens_of(texts[index]);
        return language_model.tokenizer.join(queries.size() == 1 ? common : tokens_of(queries[index]), second,
                                             most);
      },
      language_model, LayerMasks(config, options.mask, observer),
      [&](int64_t first, std::span<Sequence> block) {
        for (Sequence& sequence : block) pool(sequence, config);
        const std::vector<float> scores =
            run_head(language_model.model, block, tokens_per_run,
                     [&](int64_t done) { observer.progress({"reranking", first + done, total}); });
        result.scores.insert(result.scores.end(), scores.begin(), scores.end());
      });
  say_cut(result.cut, total, most, observer);
  return result;
}

}  // namespace grille
