#include "train/objectives/text_objective.h"

#include "grille/core/threads.h"
#include "grille/io/corpus_file.h"
#include "offered/core/utf8.h"
#include "offered/infer/prompt.h"
#include "offered/io/message.h"

namespace grille::train {
namespace {

/// Tokenizes documents of any length, some megabytes at a time, on all threads.
class DocumentTokenizer {
 public:
  DocumentTokenizer(const Tokenizer& tokenizer, const TextObjective::Around& around, CorpusWriter& corpus)
      : tokenizer_(tokenizer), around_(around), corpus_(corpus) {}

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
      if (waiting_[index].context.empty()) corpus_.add(around_.before);
      corpus_.add(tokens[index]);
      if (!waiting_[index].ends_document) continue;
      corpus_.add(around_.after);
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

  // No token reaches across a single space between two words. A text without spaces is cut anywhere but
  // inside a special token.
  size_t cut_after(size_t start) const {
    const std::string& text = open_.text;
    const auto is_blank = [&](size_t at) { return static_cast<unsigned char>(text[at]) <= ' '; };
    for (size_t at = start; at < start + stretch_bytes / 2; ++at) {
      if (text[at] == ' ' && !is_blank(at - 1) && !is_blank(at + 1)) return at;
    }
    while (is_continuation(text[start])) ++start;
    const std::string_view rest = std::string_view(text).substr(start, stretch_bytes / 2);
    if (!tokenizer_.reads_special_tokens()) return start;
    if (const std::optional<ByteRange> special = tokenizer_.find_special(rest)) return start + special->begin;
    // Past any that began before.
    for (start += stretch_bytes / 4; is_continuation(text[start]);) ++start;
    return start;
  }

  void push(Stretch stretch) {
    waiting_bytes_ += stretch.text.size() + sizeof stretch;
    waiting_.push_back(std::move(stretch));
    if (waiting_bytes_ > 64 * stretch_bytes) flush();
  }

  const Tokenizer& tokenizer_;
  const TextObjective::Around& around_;
  CorpusWriter& corpus_;
  Stretch open_;
  std::vector<Stretch> waiting_;
  size_t waiting_bytes_ = 0;
};

}  // namespace

TextSource TextObjective::text_of(const std::string& path) const {
  return [this, path](const auto& visit) {
    io::for_each_passage(path, {data_options(), recipe_.data.separator}, {},
                         [&](std::string_view text, bool) { visit(text); });
  };
}

void TextObjective::tokenize_between(const std::string& path, const Tokenizer& tokenizer,
                                     const Around& around, CorpusWriter& corpus) const {
  DocumentTokenizer documents(tokenizer, around, corpus);
  SpellingWatch watch(tokenizer, path, observer_);
  io::for_each_passage(path, {data_options(), recipe_.data.separator}, observer_,
                       [&](std::string_view text, bool ends) {
                         watch.see(text);
                         documents.add(text, ends);
                       });
  documents.flush();
}

void TextObjective::refuse_leak(const std::string& path) const {
  if (recipe_.allow_leak != true)
    io::fail_in(recipe_.source,
                "the mask lets the model see what it must predict. {} To train it so, set allow_leak = true.",
                path);
  observer_.warn("the mask leaks, as allow_leak permits. " + path);
}

}  // namespace grille::train
