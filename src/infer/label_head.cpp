#include "offered/infer/label_head.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "grille/infer/tag.h"
#include "grille/ops/rowwise.h"
#include "infer/logits.h"
#include "infer/passes.h"
#include "infer/shared_passes.h"
#include "offered/core/fail.h"
#include "offered/infer/prompt.h"
#include "offered/io/strings.h"

namespace grille {
namespace {

/// The model's output for each of the names that the user gave, if those are the model's own in some order.
std::optional<std::vector<size_t>> outputs_matching(const std::vector<std::string>& given,
                                                    const std::vector<std::string>& own) {
  for (const bool loosely : {false, true}) {
    const auto form = [&](const std::string& name) { return loosely ? io::loose_form(name) : name; };
    std::map<std::string, size_t> left;
    for (size_t output = 0; output < own.size(); ++output) left.emplace(form(own[output]), output);
    std::vector<size_t> outputs;
    for (const std::string& name : given) {
      if (const auto found = left.extract(form(name))) outputs.push_back(found.mapped());
    }
    if (outputs.size() == own.size() && given.size() == own.size()) return outputs;
  }
  return std::nullopt;
}

/// The same, or in their order if they name a head that has only rising numbers.
std::vector<size_t> outputs_named(const std::vector<std::string>& given,
                                  const std::vector<std::string>& own) {
  if (const auto matching = given == own ? std::nullopt : outputs_matching(given, own)) return *matching;
  std::vector<size_t> outputs(own.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  const bool has_only_numbers = std::ranges::all_of(outputs, [&](size_t index) {
    const std::optional<int64_t> number = io::parse_whole_number(own[index]);
    return own[index] == fmt::format("LABEL_{}", index) ||
           (number && (index == 0 || number > io::parse_whole_number(own[index - 1])));
  });
  if (given != own && (!has_only_numbers || given.size() != own.size()))
    fail("classify: the model's head has the labels {}. Name those, or none.", fmt::join(own, ", "));
  return outputs;
}

Tensor finite_logits(const Model& model, const Tensor& states) {
  Tensor logits = model.head(states);
  for (const float logit : logits.floats()) check_finite(logit);
  return logits;
}

/// Calls `read(logits)` on each output in turn.
template <class Read>
void run_head(const Model& model, std::span<const Sequence> sequences, int64_t most_sequences,
              const Observer& observer, Read read) {
  const int64_t total = std::ssize(sequences);
  for (int64_t first = 0, end = 0; first < total; first = end) {
    observer.progress({"labelling", first, total});
    for (int64_t tokens = 0; end < total && end - first < most_sequences && tokens < tokens_per_run; ++end)
      tokens += std::ssize(sequences[end].tokens);
    const Tensor logits = finite_logits(model, model.hidden(sequences.subspan(first, end - first)));
    for (int64_t row = 0; row < logits.extent(0); ++row) read(logits_at(logits, row));
  }
  observer.progress({"labelling", total, total});
}

Sequence pooled_sequence(std::vector<Token> tokens, int64_t width, const LanguageModel& language_model,
                         const LayerMasks& masks, const ClassifyOptions& options) {
  const Side side = options.pad_side.value_or(Side::right);
  if (options.padding == Padding::attended)
    tokens.insert(side == Side::left ? tokens.begin() : tokens.end(), width - tokens.size(),
                  pad_token(language_model.tokenizer));
  const int64_t count = std::ssize(tokens);
  ScoringPass pass{masks,
                   {.tokens = std::move(tokens),
                    .positions = masks.positions(count),
                    .outputs = std::vector<int64_t>(count)}};
  std::iota(pass.sequence.outputs->begin(), pass.sequence.outputs->end(), 0);
  pool_text(pass.sequence, language_model.model.config(), options.padding);
  if (options.padding == Padding::masked) pad_hidden(pass, width, side, pad_token(language_model.tokenizer));
  pass.sequence.masks = pass.masks.of_each_layer();
  return std::move(pass.sequence);
}

}  // namespace

io::Labels labels_for(const ModelConfig& model, std::vector<std::string> names,
                      std::vector<std::string> values) {
  if (names.empty()) names = model.labels;
  io::Labels labels{std::move(names), std::move(values)};
  if (labels.names.empty())
    fail("classify: {} is required, since the model has no head of labels.", option("labels"));
  if (model.labels.empty()) return labels;
  // The numbers of a head that is given names are what its data called them.
  const bool is_renamed = labels.names != model.labels && !outputs_matching(labels.names, model.labels);
  const std::vector<std::string>& trained =
      model.label_values.empty() && is_renamed ? model.labels : model.label_values;
  for (const size_t output : outputs_named(labels.names, model.labels)) {
    if (!trained.empty()) labels.trained_values.push_back(trained[output]);
  }
  return labels;
}

std::vector<Token> encode_for_head(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<Token> tokens = tokenizer.encode(text, {.all_literal = true});
  if (tokens.empty()) tokens.push_back(pad_token(tokenizer));
  return tokens;
}

bool cut_to(std::vector<Token>& tokens, int64_t length, const Tokenizer& tokenizer) {
  if (std::ssize(tokens) <= length) return false;
  const int64_t suffix = std::min(length, std::ssize(tokenizer.special().suffix));
  tokens.erase(tokens.begin() + (length - suffix), tokens.end() - suffix);
  return true;
}

void pool_text(Sequence& sequence, const ModelConfig& config, Padding padding) {
  padding == Padding::attended ? pool(sequence, config.pooling) : pool(sequence, config);
}

EncodedWords encode_words(const Tokenizer& tokenizer, std::span<const std::string> words) {
  EncodedWords encoded{tokenizer.special().prefix};
  for (const std::string& word : words) {
    const std::vector<Token> own =
        &word == words.data() ? encode_after(tokenizer, {}, word) : encode_after(tokenizer, "a", " " + word);
    if (own.empty()) fail("tag: the word '{}' has no tokens.", word);
    encoded.tokens.insert(encoded.tokens.end(), own.begin(), own.end());
    encoded.last_tokens.push_back(std::ssize(encoded.tokens) - 1);
  }
  encoded.tokens.insert(encoded.tokens.end(), tokenizer.special().suffix.begin(),
                        tokenizer.special().suffix.end());
  return encoded;
}

Classification classify_by_head(const LanguageModel& language_model, std::span<const std::string> texts,
                                const ClassifyOptions& options, const Observer& observer) {
  const ModelConfig& config = language_model.model.config();
  if (config.pooling == Pooling::none) fail("classify: this model labels each word. Use it with tag.");
  if (options.prompt_template != "{text}")
    fail("classify: this model's head reads the text alone. Leave out the template.");
  const bool padded = options.padding != Padding::removed;
  if (options.pad_side && !padded) observer.warn("the pad side has no effect, since padding is removed.");
  Classification result{.labels = options.labels.empty() ? config.labels : options.labels};
  const std::vector<size_t> outputs = outputs_named(result.labels, config.labels);
  const LayerMasks masks(config, options.mask, observer);
  const int64_t batch_size = options.batch_size.value_or(padded ? default_padded_batch : tokens_per_run);

  std::vector<Sequence> sequences;
  std::vector<size_t> text_of;  // for each of those
  std::vector<std::vector<Token>> causal(texts.size());
  std::vector<size_t> shared_text_of;
  SharedPasses shared(language_model.model, masks);
  for (size_t first = 0; first < texts.size(); first += batch_size) {
    std::vector<std::vector<Token>> batch;
    int64_t width = 0;
    for (const std::string& text : texts.subspan(first, std::min<size_t>(batch_size, texts.size() - first))) {
      batch.push_back(encode_for_head(language_model.tokenizer, text));
      if (cut_to(batch.back(), config.max_length, language_model.tokenizer))
        result.cut.push_back(&text - texts.data());
      width = std::max(width, std::ssize(batch.back()));
    }
    for (size_t text = first; text < first + batch.size(); ++text) {
      Sequence own = pooled_sequence(std::move(batch[text - first]), width, language_model, masks, options);
      const int64_t count = std::ssize(own.tokens);
      if (padded || config.pooling != Pooling::last || !shared.takes(count, count)) {
        sequences.push_back(std::move(own));
        text_of.push_back(text);
        continue;
      }
      const int64_t read = own.outputs->front();
      causal[text] = std::move(own.tokens);
      shared.add({std::span(causal[text]).first(read + 1), read, static_cast<int64_t>(text)});
      shared_text_of.push_back(text);
    }
  }
  result.scores.resize(texts.size());
  const auto take = [&](size_t text, std::span<const float> logits) {
    const double normaliser = log_sum_exp(logits);
    for (const size_t output : outputs) result.scores[text].push_back(logits[output] - normaliser);
  };
  const int64_t total = std::ssize(shared_text_of);
  shared.run(
      batch_size, true,
      [&](double share) {
        observer.progress({"labelling", static_cast<int64_t>(share * static_cast<double>(total)), total});
      },
      [&](const Tensor& states, std::span<const std::vector<SharedPasses::Reader>> readers) {
        const Tensor logits = finite_logits(language_model.model, states);
        for (int64_t row = 0; row < std::ssize(readers); ++row) {
          for (const SharedPasses::Reader& reader : readers[row])
            take(shared_text_of[reader.text], logits_at(logits, row));
        }
      });
  auto text = text_of.begin();
  run_head(language_model.model, sequences, batch_size, observer,
           [&](std::span<const float> logits) { take(*text++, logits); });
  return result;
}

std::vector<std::vector<int>> tag(const LanguageModel& language_model,
                                  std::span<const std::vector<std::string>> sentences,
                                  const std::optional<Mask>& mask, const Observer& observer) {
  const ModelConfig& config = language_model.model.config();
  if (config.labels.empty() || config.pooling != Pooling::none)
    fail("tag: this model has no head that labels words. Train one with objective = \"tag\".");
  const LayerMasks masks(config, mask, observer);
  std::vector<Sequence> sequences;
  for (const std::vector<std::string>& words : sentences) {
    const EncodedWords encoded = encode_words(language_model.tokenizer, words);
    const size_t first = sequences.size();
    for (int64_t begin = 0, count = std::ssize(encoded.tokens); begin < count; begin += config.max_length) {
      sequences.push_back({.tokens = {encoded.tokens.begin() + begin,
                                      encoded.tokens.begin() + std::min(count, begin + config.max_length)},
                           .masks = masks.of_each_layer(),
                           .outputs = std::vector<int64_t>()});
    }
    for (const int64_t last : encoded.last_tokens)
      sequences[first + last / config.max_length].outputs->push_back(last % config.max_length);
  }
  std::vector<std::vector<int>> labels(sentences.size());
  size_t sentence = 0;
  run_head(language_model.model, sequences, tokens_per_run, observer, [&](std::span<const float> logits) {
    while (labels[sentence].size() == sentences[sentence].size()) ++sentence;
    labels[sentence].push_back(static_cast<int>(std::ranges::max_element(logits) - logits.begin()));
  });
  return labels;
}

}  // namespace grille
