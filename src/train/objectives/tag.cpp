#include <map>

#include "grille/io/corpus_file.h"
#include "offered/core/fail.h"
#include "offered/infer/label_head.h"
#include "offered/io/labels.h"
#include "train/data/label_names.h"
#include "train/objectives/objective.h"

namespace grille::train {
namespace {

class Tag : public Objective {
 public:
  using Objective::Objective;

  TextSource text_of(const std::string& path) const override {
    return [this, path](const auto& visit) {
      io::for_each_tagged(path, data_options(), {}, [&](const io::TaggedWords& row) {
        std::string text;
        for (const std::string& word : row.words) text.append(text.empty() ? "" : " ").append(word);
        visit(text);
      });
    };
  }

  std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer, io::Labels labels,
                                    CorpusWriter& corpus) const override {
    std::map<std::string, int32_t> indices;
    std::vector<io::Example> distinct;  // each spelling, where it first stands
    io::for_each_tagged(path, data_options(), {}, [&](const io::TaggedWords& row) {
      for (size_t word = 0; word < row.words.size(); ++word) {
        const std::optional<std::string> label = label_at(row, word);
        if (!label || !indices.emplace(*label, 0).second) continue;
        distinct.push_back({.label = label, .line = row.line, .shard = row.shard});
      }
    });
    if (labels.names.empty()) labels.names = label_names_in(distinct, path, observer_);
    const std::vector<std::optional<int>> gold = io::gold_labels(distinct, labels, path, observer_);
    for (size_t index = 0; index < gold.size(); ++index)
      indices[*distinct[index].label] = gold[index].value_or(-1);

    SpellingWatch watch(tokenizer, path, observer_);
    io::for_each_tagged(path, data_options(), observer_, [&](const io::TaggedWords& row) {
      EncodedWords encoded;
      try {
        encoded = encode_words(tokenizer, row.words);
      } catch (const Error& error) {
        fail("{}: {}", io::place_of({.line = row.line, .shard = row.shard}, path), error.message());
      }
      std::vector<int32_t> targets(encoded.tokens.size(), -1);
      for (size_t word = 0; word < row.words.size(); ++word) {
        watch.see(row.words[word]);
        if (const std::optional<std::string> label = label_at(row, word))
          targets[(head.is_familys ? encoded.first_tokens : encoded.last_tokens)[word]] = indices[*label];
      }
      corpus.add(encoded.tokens);
      corpus.add_labels(targets);
      corpus.end_document();
    });
    return labels.names;
  }

  std::optional<std::string> pooling() const override { return "none"; }
  Cutting cutting(int64_t length, const Corpus& /*corpus*/) const override { return {.length = length}; }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                uint64_t /*seed*/) const override {
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      Example example{
          {.tokens = tokens_of(corpus, piece.first, piece.count), .outputs = std::vector<int64_t>()}};
      for (int64_t index = 0; index < piece.count; ++index) {
        if (corpus.labels[piece.first + index] < 0) continue;
        example.sequence.outputs->push_back(index);
        example.targets.push_back(corpus.labels[piece.first + index]);
      }
      if (!example.targets.empty()) made.push_back(std::move(example));
    }
    return made;
  }

 private:
  /// A Parquet file names its numbers, unless the recipe does.
  std::optional<std::string> label_at(const io::TaggedWords& row, size_t word) const {
    const bool is_named = row.labels[word] && word < row.label_names.size() && recipe_.data.labels.empty() &&
                          recipe_.data.label_values.empty();
    return is_named ? row.label_names[word] : row.labels[word];
  }
};

}  // namespace

std::unique_ptr<Objective> tag_objective(const FullRecipe& recipe, const Observer& observer) {
  return std::make_unique<Tag>(recipe, observer);
}

}  // namespace grille::train
