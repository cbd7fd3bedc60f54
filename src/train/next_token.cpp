#include <algorithm>
#include <numeric>

#include "core/utf8.h"
#include "grille/core/threads.h"
#include "grille/io/corpus_file.h"
#include "infer/layer_masks.h"
#include "infer/prompt.h"
#include "io/message.h"
#include "train/objective.h"

namespace grille::train {
namespace {

/// Tokenizes documents of any length, some megabytes at a time, on all threads.
class DocumentTokenizer {
 public:
  DocumentTokenizer(const Tokenizer& tokenizer, bool adds_eos, CorpusWriter& corpus)
      : tokenizer_(tokenizer), corpus_(corpus) {
    if (adds_eos && tokenizer.special().eos) ending_ = {*tokenizer.special().eos};
  }

  void add(std::string_view text, bool ends_document) {
    open_.text += text;
    size_t taken = 0;
    for (size_t cut = 0; open_.text.size() - taken > 2 * stretch_bytes; taken = cut) {
      cut = cut_after(taken + stretch_bytes);
      size_t context = cut - 16;
      while (is_continuation(open_.text[context])) ++context;
      push({std::exchange(open_.context, open_.text.substr(context, cut - context)),
            open_.text.substr(taken, cut - taken)});
    }
    open_.text.erase(0, taken);
    if (!ends_document || open_.text.empty()) return;
    open_.ends_document = true;
    push(std::exchange(open_, {}));
  }

  void flush() {
    std::vector<std::vector<Token>> tokens(waiting_.size());
    parallel_for(std::ssize(tokens), [&](int64_t index) {
      tokens[index] = encode_after(tokenizer_, waiting_[index].context, waiting_[index].text);
    });
    for (size_t index = 0; index < tokens.size(); ++index) {
      if (waiting_[index].context.empty()) corpus_.add(tokenizer_.special().prefix);
      corpus_.add(tokens[index]);
      if (!waiting_[index].ends_document) continue;
      corpus_.add(ending_);
      corpus_.end_document();
    }
    waiting_.clear();
    waiting_bytes_ = 0;
  }

 private:
  static constexpr size_t stretch_bytes = size_t{1} << 17;

  struct Stretch {
    std::string context;  // the text just before it; empty at a document's start
    std::string text;
    bool ends_document = false;
  };

  // No token reaches across a single space between two words. A text without spaces is cut anywhere.
  size_t cut_after(size_t start) const {
    const std::string& text = open_.text;
    const auto is_blank = [&](size_t at) { return static_cast<unsigned char>(text[at]) <= ' '; };
    for (size_t at = start; at < start + stretch_bytes / 2; ++at) {
      if (text[at] == ' ' && !is_blank(at - 1) && !is_blank(at + 1)) return at;
    }
    while (is_continuation(text[start])) ++start;
    return start;
  }

  void push(Stretch stretch) {
    waiting_bytes_ += stretch.text.size() + sizeof stretch;
    waiting_.push_back(std::move(stretch));
    if (waiting_bytes_ > 64 * stretch_bytes) flush();
  }

  const Tokenizer& tokenizer_;
  CorpusWriter& corpus_;
  std::vector<Token> ending_;
  Stretch open_;
  std::vector<Stretch> waiting_;
  size_t waiting_bytes_ = 0;
};

class NextToken : public Objective {
 public:
  using Objective::Objective;

  TextSource text_of(const std::string& path) const override {
    return [this, path](const auto& visit) {
      io::for_each_passage(path, {data_options(), recipe_.data.separator}, {},
                           [&](std::string_view text, bool) { visit(text); });
    };
  }

  std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer,
                                    std::vector<std::string> /*names*/, CorpusWriter& corpus) const override {
    DocumentTokenizer documents(tokenizer, recipe_.data.eos.value_or(true), corpus);
    io::for_each_passage(path, {data_options(), recipe_.data.separator}, observer_,
                         [&](std::string_view text, bool ends) { documents.add(text, ends); });
    documents.flush();
    return {};
  }

  std::optional<std::string> pooling() const override { return std::nullopt; }

  void prepare(const ModelConfig& model, const Corpus& corpus, int64_t length) override {
    const NextTokenCheck proof = check_next_token(model.masks, model.heads, length, recipe_.unscored);
    unscored_ = proof.unscored;
    if (proof.leak && recipe_.allow_leak != true) {
      io::fail_in(
          recipe_.source,
          "the mask lets the model see what it must predict. {} To train it so, set allow_leak = true.",
          *proof.leak);
    }
    if (proof.leak) observer_.warn("the mask leaks, as allow_leak permits. " + *proof.leak);
    if (unscored_ >= length)
      io::fail_in(recipe_.source, "unscored = {} leaves nothing to score in {} tokens.", unscored_, length);
    int64_t idle = 0;
    for (int64_t document = 0; document < corpus.documents(); ++document)
      idle += corpus.starts[document + 1] - corpus.starts[document] - 1 <= unscored_ ? 1 : 0;
    if (idle == corpus.documents())
      io::fail_in(*recipe_.data.train, "no document has more than {} tokens, so there is nothing to predict",
                  unscored_ + 1);
    if (idle > 0)
      observer_.warn(fmt::format("{} of {} documents have at most {} tokens, and so nothing to predict.",
                                 idle, corpus.documents(), unscored_ + 1));
  }

  Cutting cutting(int64_t length) const override { return {.length = length, .overlap = 1}; }

  std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                const Tokenizer& /*tokenizer*/) const override {
    std::vector<Example> made;
    for (const Piece& piece : batch) {
      if (piece.count <= unscored_) continue;
      Example& example =
          made.emplace_back(Example{{tokens_of(corpus, piece.first, piece.count)},
                                    tokens_of(corpus, piece.first + unscored_ + 1, piece.count - unscored_)});
      if (unscored_ == 0) continue;
      std::vector<int64_t>& outputs = example.sequence.outputs.emplace(example.targets.size());
      std::iota(outputs.begin(), outputs.end(), unscored_);
    }
    return made;
  }

 private:
  int64_t unscored_ = 0;
};

}  // namespace

std::unique_ptr<Objective> next_token_objective(const Recipe& recipe, const Observer& observer) {
  return std::make_unique<NextToken>(recipe, observer);
}

}  // namespace grille::train
