#include <algorithm>

#include "grille/core/threads.h"
#include "offered/infer/label_head.h"
#include "offered/infer/prompt.h"
#include "offered/io/labels.h"
#include "offered/io/message.h"
#include "train/data/label_names.h"
#include "train/objectives/objective.h"

namespace grille::train {
namespace {

class Classify : public Objective {
 public:
  using Objective::Objective;

  TextSource text_of(const std::string& path) const override {
    return [this, path](const auto& visit) {
      for (const io::Example& row : io::read_examples(path, data_options())) visit(row.text);
    };
  }

  std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer, io::Labels labels,
                                    CorpusWriter& corpus) const override {
    const std::vector<io::Example> rows = io::read_examples(path, data_options(), observer_);
    if (labels.names.empty()) labels.names = label_names_in(rows, path, observer_);
    const std::vector<std::optional<int>> gold = io::gold_labels(rows, labels, path, observer_);
    if (const auto gap = std::ranges::find_if(gold, std::logical_not()); gap != gold.end())
      fail("{}: the row has no label. Remove such rows: {} in all.",
           io::place_of(rows[gap - gold.begin()], path), std::ranges::count_if(gold, std::logical_not()));
    SpellingWatch watch(tokenizer, path, observer_);
    for (const io::Example& row : rows) watch.see(row.text);
    std::vector<std::vector<Token>> tokens(rows.size());
    parallel_for(std::ssize(rows),
                 [&](int64_t row) { tokens[row] = encode_for_head(tokenizer, rows[row].text); });
    for (size_t row = 0; row < rows.size(); ++row) {
      corpus.add(tokens[row]);
      corpus.add_labels({&*gold[row], 1});
      corpus.end_document();
    }
    return labels.names;
  }

  std::optional<std::string> pooling() const override { return recipe_.model.pooling.value_or("last"); }

  void prepare(const Task& task) override {
    const ModelConfig& model = task.model;
    const Corpus& corpus = task.corpus;
    const int64_t length = task.length;
    model_ = &model;
    tokenizer_ = &task.tokenizer;
    const auto sees_ahead = [&](const Mask& mask) {
      return std::ranges::count(mask.to_dense({1, length, 1, model.heads, 0}).values, 1) > model.heads;
    };
    if (model.pooling == Pooling::first && std::ranges::none_of(model.masks, sees_ahead))
      io::fail_in(recipe_.source,
                  "under this mask the first token sees no other, so a head on it learns nothing. Set mask = "
                  "\"full\".");
    if (2 * std::ssize(corpus.label_names) > corpus.documents())
      observer_.warn(
          fmt::format("there are {} labels for {} rows, such as {}. Are the columns the right ones?",
                      corpus.label_names.size(), corpus.documents(), io::quote(corpus.label_names[0])));
    int64_t cut = 0;
    for (int64_t document = 0; document < corpus.documents(); ++document)
      cut += corpus.starts[document + 1] - corpus.starts[document] > length ? 1 : 0;
    if (cut > 0)
      observer_.warn(fmt::format("{} of {} texts are longer than {} tokens, and lose their end.", cut,
                                 corpus.documents(), length));
  }

  Cutting cutting(int64_t length) const override { return {.length = length, .truncates = true}; }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                uint64_t /*seed*/) const override {
    const int64_t width = std::ranges::max(batch, {}, &Piece::count).count;
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      Sequence sequence{tokens_of(corpus, piece.first, corpus.starts[piece.document + 1] - piece.first)};
      cut_to(sequence.tokens, piece.count, *tokenizer_);
      const Padding padding = recipe_.data.padding == "attended" ? Padding::attended : Padding::removed;
      if (padding == Padding::attended) sequence.tokens.resize(width, pad_token(*tokenizer_));
      pool_text(sequence, *model_, padding);
      made.push_back({std::move(sequence), {corpus.labels[piece.document]}});
    }
    return made;
  }

 private:
  const Tokenizer* tokenizer_ = nullptr;
  const ModelConfig* model_ = nullptr;
};

}  // namespace

std::unique_ptr<Objective> classify_objective(const FullRecipe& recipe, const Observer& observer) {
  return std::make_unique<Classify>(recipe, observer);
}

}  // namespace grille::train
