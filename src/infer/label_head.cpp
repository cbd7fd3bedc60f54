#include "offered/infer/label_head.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "grille/core/threads.h"
#include "grille/ops/rowwise.h"
#include "infer/logits.h"
#include "infer/passes.h"
#include "infer/runs.h"
#include "infer/shared_passes.h"
#include "offered/core/fail.h"
#include "offered/infer/prompt.h"
#include "offered/io/message.h"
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

Joined joined_for_head(const LanguageModel& language_model, const std::string& text,
                       const std::string* pair) {
  const Tokenizer& tokenizer = language_model.tokenizer;
  const EncodeOptions bare{.add_special_tokens = false, .all_literal = true};
  const std::vector<Token> second = pair == nullptr ? std::vector<Token>() : tokenizer.encode(*pair, bare);
  return tokenizer.join(tokenizer.encode(text, bare),
                        pair == nullptr ? std::nullopt : std::optional(std::span(second)),
                        length_for_head(language_model));
}

Sequence pooled_sequence(Sequence given, int64_t width, const LanguageModel& language_model,
                         const LayerMasks& masks, const ClassifyOptions& options) {
  const Side side = options.pad_side.value_or(Side::right);
  std::vector<Token>& tokens = given.tokens;
  if (options.padding != Padding::removed && !given.segments.empty())
    given.segments.insert(side == Side::left ? given.segments.begin() : given.segments.end(),
                          width - tokens.size(), 0);
  if (options.padding == Padding::attended)
    tokens.insert(side == Side::left ? tokens.begin() : tokens.end(), width - tokens.size(),
                  pad_token(language_model.tokenizer));
  const int64_t count = std::ssize(tokens);
  ScoringPass pass{masks,
                   {.tokens = std::move(tokens),
                    .positions = masks.positions(count),
                    .outputs = std::vector<int64_t>(count),
                    .segments = std::move(given.segments)}};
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
  if (model.labels.empty()) check_predicts_tokens(model, "classify");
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

int64_t usual_length(const LanguageModel& language_model) {
  return std::min(language_model.model.config().max_length,
                  language_model.tokenizer.max_length().value_or(INT64_MAX));
}

int64_t length_for_head(const LanguageModel& language_model) {
  const ModelConfig& config = language_model.model.config();
  return config.has_family_head ? usual_length(language_model) : config.max_length;
}

Sequence sequence_of(Joined joined, const ModelConfig& config, const Tokenizer& tokenizer) {
  if (config.segments < 2 || joined.tokens.empty()) joined.segments.clear();
  if (joined.tokens.empty()) joined.tokens.push_back(pad_token(tokenizer));
  return {.tokens = std::move(joined.tokens), .segments = std::move(joined.segments)};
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
    if (own.empty())
      fail("tag: the word {} has no tokens. Its bytes are {:02x}, and it is word {} of {}.", io::quote(word),
           fmt::join(std::vector<uint8_t>(word.begin(), word.end()), " "), &word - words.data() + 1,
           io::quote(fmt::to_string(fmt::join(words, " "))));
    encoded.first_tokens.push_back(std::ssize(encoded.tokens));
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
  Classification result{.labels = options.labels.empty() ? config.labels : options.labels,
                        .problem = config.problem};
  if (!options.pairs.empty() && options.pairs.size() != texts.size())
    fail("classify: there are {} second texts for {} texts.", options.pairs.size(), texts.size());
  const std::vector<size_t> outputs = outputs_named(result.labels, config.labels);
  const LayerMasks masks(config, options.mask, observer);
  const int64_t batch_size = options.batch_size.value_or(padded ? default_padded_batch : tokens_per_run);

  std::vector<Sequence> sequences;
  std::vector<size_t> text_of;  // for each of those
  std::vector<std::vector<Token>> causal(texts.size());
  std::vector<size_t> shared_text_of;
  SharedPasses shared(language_model.model, masks);
  for (size_t first = 0; first < texts.size(); first += batch_size) {
    std::vector<Joined> batch(std::min<size_t>(batch_size, texts.size() - first));
    parallel_for(std::ssize(batch), [&](int64_t index) {
      batch[index] = joined_for_head(language_model, texts[first + index],
                                     options.pairs.empty() ? nullptr : &options.pairs[first + index]);
    });
    int64_t width = 1;
    for (const Joined& own : batch) {
      if (own.is_cut) result.cut.push_back(static_cast<int64_t>(first) + (&own - batch.data()));
      width = std::max(width, std::ssize(own.tokens));
    }
    for (size_t text = first; text < first + batch.size(); ++text) {
      Sequence own =
          pooled_sequence(sequence_of(std::move(batch[text - first]), config, language_model.tokenizer),
                          width, language_model, masks, options);
      const int64_t count = std::ssize(own.tokens);
      if (padded || config.pooling != Pooling::last || !own.segments.empty() || !shared.takes(count, count)) {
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
    const double normaliser = config.problem == Problem::single_label ? log_sum_exp(logits) : 0;
    for (const size_t output : outputs) {
      const double logit = logits[output];
      const double log_sigmoid = std::min(logit, 0.0) - std::log1p(std::exp(-std::abs(logit)));
      result.scores[text].push_back(config.problem == Problem::multi_label ? log_sigmoid
                                                                           : logit - normaliser);
    }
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
  const std::vector<float> logits = run_head(language_model.model, sequences, batch_size, [&](int64_t done) {
    observer.progress({"labelling", done, std::ssize(sequences)});
  });
  for (size_t row = 0; row < text_of.size(); ++row)
    take(text_of[row], std::span(logits).subspan(row * outputs.size(), outputs.size()));
  return result;
}

}  // namespace grille
