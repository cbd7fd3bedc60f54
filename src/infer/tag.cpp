#include "grille/infer/tag.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "grille/core/threads.h"
#include "grille/io/corpus_file.h"
#include "grille/ops/rowwise.h"
#include "infer/passes.h"
#include "infer/runs.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/utf8.h"
#include "offered/infer/blanks.h"
#include "offered/infer/label_head.h"

namespace grille {
namespace {

struct ReadSentence {
  std::string text;
  std::vector<ByteRange> words;
  std::vector<Sequence> pieces;  // their outputs are the words'
};

/// Each with the special tokens, and cut between words where it can be.
std::vector<Sequence> pieces_by_first_tokens(std::span<const Token> tokens, std::span<const int64_t> starts,
                                             const LanguageModel& language_model) {
  const int64_t room = room_in(length_for_head(language_model), language_model.tokenizer);
  const int64_t before = std::ssize(language_model.tokenizer.special().prefix);
  std::vector<Sequence> pieces;
  for (auto word = starts.begin(); word != starts.end();) {
    const int64_t begin = *word;
    int64_t end = std::min(std::ssize(tokens), begin + room);
    if (const int64_t last = *std::prev(std::upper_bound(word, starts.end(), end));
        end < std::ssize(tokens) && last > begin)
      end = last;
    Sequence& piece = pieces.emplace_back(
        Sequence{.tokens = wrapped(tokens.subspan(begin, end - begin), language_model.tokenizer),
                 .outputs = std::vector<int64_t>()});
    for (; word != starts.end() && *word < end; ++word) piece.outputs->push_back(before + *word - begin);
  }
  return pieces;
}

std::vector<Sequence> pieces_by_last_tokens(const EncodedWords& encoded, int64_t length) {
  std::vector<Sequence> pieces;
  for (int64_t begin = 0, count = std::ssize(encoded.tokens); begin < count; begin += length)
    pieces.push_back(
        {.tokens = {encoded.tokens.begin() + begin, encoded.tokens.begin() + std::min(count, begin + length)},
         .outputs = std::vector<int64_t>()});
  for (const int64_t last : encoded.last_tokens) pieces[last / length].outputs->push_back(last % length);
  return pieces;
}

ReadSentence read_by_tokenizer(const std::string& text, const LanguageModel& language_model) {
  ReadSentence read{text};
  std::vector<Token> tokens;
  std::vector<int64_t> starts;
  for (const PlacedToken& placed : language_model.tokenizer.encode_with_offsets(text)) {
    if (tokens.empty() || !placed.continues_word) {
      starts.push_back(std::ssize(tokens));
      read.words.push_back(placed.range);
    }
    read.words.back().end = placed.range.end;
    tokens.push_back(placed.token);
  }
  read.pieces = pieces_by_first_tokens(tokens, starts, language_model);
  return read;
}

ReadSentence read_sentence(const Sentence& sentence, const LanguageModel& language_model) {
  const ModelConfig& config = language_model.model.config();
  const std::string* text = std::get_if<std::string>(&sentence);
  if (text != nullptr && config.has_family_head) return read_by_tokenizer(*text, language_model);
  const std::vector<std::string> words = text != nullptr ? io::words_of(*text) : std::get<1>(sentence);
  ReadSentence read{text != nullptr ? *text : fmt::to_string(fmt::join(words, " "))};
  for (size_t end = 0; const std::string& word : words) {
    const size_t begin = read.text.find(word, end);
    read.words.push_back({begin, end = begin + word.size()});
  }
  EncodedWords encoded = encode_words(language_model.tokenizer, words);
  if (!config.has_family_head) {
    read.pieces = pieces_by_last_tokens(encoded, config.max_length);
    return read;
  }
  encoded.tokens.resize(encoded.tokens.size() - language_model.tokenizer.special().suffix.size());
  read.pieces = pieces_by_first_tokens(encoded.tokens, encoded.first_tokens, language_model);
  return read;
}

// As transformers' pipeline groups them: a word joins the one before it if their kinds are equal, unless it
// has B-.
Tagging tagging_of(const ReadSentence& read, std::span<const float> logits,
                   const std::vector<std::string>& labels) {
  std::vector<int64_t> characters(read.text.size() + 1);
  for (size_t byte = 0; byte < read.text.size(); ++byte)
    characters[byte + 1] = characters[byte] + (is_continuation(read.text[byte]) ? 0 : 1);
  Tagging tagging;
  std::optional<std::string_view> open_kind;
  double count = 0;  // of the last entity's words
  for (const auto [begin, end] : read.words) {
    const std::span<const float> own = logits.subspan(tagging.words.size() * labels.size(), labels.size());
    const auto best = std::ranges::max_element(own);
    tagging.words.push_back(read.text.substr(begin, std::max(begin, end) - begin));
    const std::string_view label =
        labels[tagging.predictions.emplace_back(static_cast<int>(best - own.begin()))];
    const std::string_view kind = label.substr(label.starts_with("B-") || label.starts_with("I-") ? 2 : 0);
    if (std::exchange(open_kind, kind) != kind || label.starts_with("B-")) {
      tagging.entities.push_back({characters[begin], 0, std::string(label.substr(label.find('-') + 1))});
      count = 0;
    }
    Entity& entity = tagging.entities.back();
    entity.end = characters[end];
    entity.score += (std::exp(*best - log_sum_exp(own)) - entity.score) / ++count;
  }
  std::erase_if(tagging.entities, [](const Entity& entity) { return entity.label == "O"; });
  return tagging;
}

using Chunk = std::tuple<std::string_view, size_t, size_t>;  // its kind, its first word and its end

// For IOB1, IOB2, IOBES and BILOU alike.
std::set<Chunk> chunks_in(std::span<const std::string_view> tags) {
  std::set<Chunk> chunks;
  const auto has_mark = [&](size_t word, std::string_view marks) {
    return tags[word].size() > 1 && tags[word][1] == '-' && marks.find(tags[word][0]) != marks.npos;
  };
  const auto kind_of = [&](size_t word) { return tags[word].substr(has_mark(word, "BIESLU") ? 2 : 0); };
  for (size_t begin = 0, end = 1; begin < tags.size(); begin = end++) {
    while (end < tags.size() && kind_of(end) == kind_of(begin) && !has_mark(end, "BSU") &&
           !has_mark(end - 1, "ESLU"))
      ++end;
    if (tags[begin] != "O") chunks.emplace(kind_of(begin), begin, end);
  }
  return chunks;
}

}  // namespace

std::vector<Tagging> find_entities(const LanguageModel& language_model, std::span<const Sentence> sentences,
                                   const std::optional<Mask>& mask, const Observer& observer) {
  const ModelConfig& config = language_model.model.config();
  if (config.labels.empty() || config.pooling != Pooling::none)
    fail("tag: this model has no head that labels words. {}{}",
         config.has_head ? "Train one with objective = \"tag\". " : "", say_its_jobs(config));
  const std::vector<Mask> masks = LayerMasks(config, mask, observer).of_each_layer();
  std::vector<ReadSentence> all(sentences.size());
  parallel_for(std::ssize(all),
               [&](int64_t index) { all[index] = read_sentence(sentences[index], language_model); });
  std::vector<Sequence> sequences;
  for (ReadSentence& read : all) {
    for (Sequence& piece : read.pieces) sequences.emplace_back(std::move(piece)).masks = masks;
  }
  const std::vector<float> logits =
      run_head(language_model.model, sequences, tokens_per_run,
               [&](int64_t done) { observer.progress({"labelling", done, std::ssize(sequences)}); });
  size_t taken = 0;
  return map_to_vector(all, [&](const ReadSentence& read) {
    return tagging_of(
        read,
        std::span(logits).subspan(std::exchange(taken, taken + read.words.size() * config.labels.size())),
        config.labels);
  });
}

std::vector<std::vector<int>> tag(const LanguageModel& language_model,
                                  std::span<const std::vector<std::string>> sentences,
                                  const std::optional<Mask>& mask, const Observer& observer) {
  return map_to_vector(
      find_entities(language_model, std::vector<Sentence>(sentences.begin(), sentences.end()), mask,
                    observer),
      &Tagging::predictions);
}

std::map<std::string, EntityCounts> count_entities(std::span<const Tagging> taggings,
                                                   std::span<const std::optional<int>> gold,
                                                   std::span<const std::string> labels) {
  std::map<std::string, EntityCounts> counts;
  const auto marks_chunks = [](const std::string& label) {
    return label.starts_with("B-") || label.starts_with("I-");
  };
  if (std::ranges::none_of(labels, marks_chunks) || std::ranges::all_of(gold, std::logical_not()))
    return counts;
  const auto add = [&](const Chunk& chunk, int64_t EntityCounts::* field) {
    ++(counts[std::string(std::get<0>(chunk))].*field);
    ++(counts[""].*field);
  };
  counts[""] = {};
  for (const Tagging& tagging : taggings) {
    std::vector<std::string_view> wanted;
    std::vector<std::string_view> given;
    for (size_t word = 0; word < tagging.predictions.size(); ++word) {
      if (!gold[word]) continue;
      wanted.emplace_back(labels[*gold[word]]);
      given.emplace_back(labels[tagging.predictions[word]]);
    }
    gold = gold.subspan(tagging.predictions.size());
    const std::set<Chunk> right = chunks_in(wanted);
    for (const Chunk& chunk : right) add(chunk, &EntityCounts::gold);
    for (const Chunk& chunk : chunks_in(given)) {
      add(chunk, &EntityCounts::predicted);
      if (right.contains(chunk)) add(chunk, &EntityCounts::correct);
    }
  }
  return counts;
}

}  // namespace grille
