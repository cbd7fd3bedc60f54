#include <algorithm>
#include <array>
#include <bit>

#include "grille/core/threads.h"
#include "offered/core/map_to_vector.h"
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
      io::DataOptions options = data_options();
      options.has_label_lists = true;  // the head is not known yet
      for (const io::Example& row : io::read_examples(path, options)) {
        visit(row.text);
        if (has_pairs()) visit(row.pair);
      }
    };
  }

  std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer, io::Labels labels,
                                    CorpusWriter& corpus) const override {
    const std::vector<io::Example> rows = io::read_examples(path, data_options(), observer_);
    const std::vector<std::vector<int32_t>> targets = targets_of(rows, labels, path);
    SpellingWatch watch(tokenizer, path, observer_);
    for (const io::Example& row : rows) watch.see(row.text);
    std::vector<std::array<std::vector<Token>, 2>> tokens(rows.size());
    parallel_for(std::ssize(rows), [&](int64_t row) {
      const EncodeOptions bare{.add_special_tokens = false, .all_literal = true};
      if (has_pairs())
        tokens[row] = {tokenizer.encode(rows[row].text, bare), tokenizer.encode(rows[row].pair, bare)};
      else
        tokens[row][0] = encode_for_head(tokenizer, rows[row].text);
    });
    // A pair is joined once its length is known. Until then its special tokens only count, and its labels end
    // with its two lengths.
    const std::vector<Token> of_a_pair =
        has_pairs() ? tokenizer.join({}, std::span<const Token>(), INT32_MAX).tokens : std::vector<Token>();
    for (size_t row = 0; row < rows.size(); ++row) {
      for (const std::vector<Token>& part : {tokens[row][0], tokens[row][1], of_a_pair}) corpus.add(part);
      corpus.add_labels(targets[row]);
      if (has_pairs())
        corpus.add_labels(std::array{static_cast<int32_t>(tokens[row][0].size()),
                                     static_cast<int32_t>(tokens[row][1].size())});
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

  Cutting cutting(int64_t length, const Corpus& /*corpus*/) const override {
    return {.length = length, .truncates = true};
  }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                uint64_t /*seed*/) const override {
    const int64_t width = std::ranges::max(batch, {}, &Piece::count).count;
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      const size_t stride = corpus.labels.size() / corpus.documents();
      std::span<const int32_t> labels = corpus.labels.subspan(piece.document * stride, stride);
      Sequence sequence{tokens_of(corpus, piece.first, corpus.starts[piece.document + 1] - piece.first)};
      if (has_pairs()) {
        const std::span<const Token> both = sequence.tokens;
        const std::span<const int32_t> sizes = labels.last(2);
        const int64_t length = std::ssize(both) == piece.count ? INT32_MAX : piece.count;
        sequence =
            sequence_of(tokenizer_->join(both.first(sizes[0]), both.subspan(sizes[0], sizes[1]), length),
                        *model_, *tokenizer_);
        labels = labels.first(stride - 2);
      }
      cut_to(sequence.tokens, piece.count, *tokenizer_);
      const Padding padding = recipe_.data.padding == "attended" ? Padding::attended : Padding::removed;
      if (padding == Padding::attended) sequence.tokens.resize(width, pad_token(*tokenizer_));
      if (!sequence.segments.empty()) sequence.segments.resize(sequence.tokens.size());
      pool_text(sequence, *model_, padding);
      made.push_back({std::move(sequence), {labels.begin(), labels.end()}});
    }
    return made;
  }

 private:
  bool has_pairs() const { return recipe_.data.pair_column.has_value(); }

  /// As `TrainableModel::losses` takes them. It names the labels if they have no names yet.
  std::vector<std::vector<int32_t>> targets_of(std::span<const io::Example> rows, io::Labels& labels,
                                               const std::string& path) const {
    const auto complete = [&](const auto& gold, auto target_of) {
      if (const auto gap = std::ranges::find_if(gold, std::logical_not()); gap != gold.end())
        fail("{}: the row has no label. Remove such rows: {} in all.",
             io::place_of(rows[gap - gold.begin()], path), std::ranges::count_if(gold, std::logical_not()));
      return map_to_vector(gold, [&](const auto& one) { return std::vector<int32_t>{target_of(*one)}; });
    };
    if (head.problem == Problem::regression)
      return complete(io::gold_numbers(rows, path),
                      [](double number) { return std::bit_cast<int32_t>(static_cast<float>(number)); });
    const io::SplitLabels split = head.problem == Problem::multi_label
                                      ? io::split_labels(rows)
                                      : io::SplitLabels{{rows.begin(), rows.end()}};
    if (split.labels.empty()) io::fail_in(path, "no row has a label");
    if (labels.names.empty()) labels.names = label_names_in(split.labels, path, observer_);
    const std::vector<std::optional<int>> gold = io::gold_labels(split.labels, labels, path, observer_);
    if (head.problem == Problem::single_label) return complete(gold, std::identity());
    std::vector targets(rows.size(), std::vector<int32_t>(labels.names.size()));
    for (size_t index = 0; index < gold.size(); ++index) {
      if (gold[index]) targets[split.rows[index]][*gold[index]] = 1;
    }
    return targets;
  }

  const Tokenizer* tokenizer_ = nullptr;
  const ModelConfig* model_ = nullptr;
};

}  // namespace

std::unique_ptr<Objective> classify_objective(const FullRecipe& recipe, const Observer& observer) {
  return std::make_unique<Classify>(recipe, observer);
}

}  // namespace grille::train
