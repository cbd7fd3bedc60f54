#include "offered/core/utf8.h"
#include "offered/text/unicode.h"
#include "text/pre_tokenizers/pre_tokenizer.h"

namespace grille::text {
namespace {

constexpr std::pair<std::string_view, SplitBehavior> behaviors[] = {
    {"Isolated", SplitBehavior::isolated},
    {"Removed", SplitBehavior::removed},
    {"MergedWithPrevious", SplitBehavior::merged_with_previous},
    {"MergedWithNext", SplitBehavior::merged_with_next},
    {"Contiguous", SplitBehavior::contiguous},
};

/// Takes the matches and the gaps between them in order, and joins those that form one word.
class Splitter {
 public:
  Splitter(const Word& whole, SplitBehavior behavior, bool invert, const WordSink& sink)
      : whole_(whole), behavior_(behavior), invert_(invert), sink_(sink) {}

  void add_match(size_t begin, size_t end) {
    add_gap_up_to(begin);
    add_part(end, !invert_);
  }

  void finish() {
    add_gap_up_to(whole_.text.size());
    flush();
  }

 private:
  void add_gap_up_to(size_t end) {
    if (end > end_) add_part(end, invert_);
  }

  void add_part(size_t end, bool is_match) {
    if (!joins_previous(is_match)) flush();
    end_ = end;
    if (is_match && behavior_ == SplitBehavior::removed) begin_ = end;
    was_match_ = is_match;
  }

  bool joins_previous(bool is_match) const {
    if (behavior_ == SplitBehavior::merged_with_previous) return is_match && !was_match_;
    if (behavior_ == SplitBehavior::merged_with_next) return was_match_ && !is_match;
    return behavior_ == SplitBehavior::contiguous && is_match == was_match_;
  }

  void flush() {
    if (end_ > begin_) sink_(whole_.part(begin_, end_));
    begin_ = end_;
  }

  const Word& whole_;
  SplitBehavior behavior_;
  bool invert_;
  const WordSink& sink_;
  size_t begin_ = 0;  // [begin_, end_) is the word so far
  size_t end_ = 0;
  bool was_match_ = false;
};

}  // namespace

PreTokenizer split_pre_tokenizer(Pattern pattern, SplitBehavior behavior, bool invert) {
  return [pattern = std::move(pattern), behavior, invert](const Word& word, const WordSink& sink) {
    Splitter splitter(word, behavior, invert, sink);
    pattern(word.text, [&](size_t begin, size_t end) { splitter.add_match(begin, end); });
    splitter.finish();
  };
}

PreTokenizer read_split(const io::KeyReader& description) {
  description.allow_only({"pattern", "behavior", "invert"});
  return split_pre_tokenizer(read_pattern(description["pattern"]), description["behavior"].choose(behaviors),
                             description["invert"].flag(false));
}

PreTokenizer read_digits(const io::KeyReader& description) {
  description.allow_only({"individual_digits"});
  const bool individual = description["individual_digits"].flag();
  return split_pre_tokenizer(character_pattern(is_numeric),
                             individual ? SplitBehavior::isolated : SplitBehavior::contiguous);
}

PreTokenizer read_whitespace_split(const io::KeyReader& description) {
  description.allow_only({});
  const auto is_white_space = [](char32_t character) { return class_of(character) == CharacterClass::space; };
  return split_pre_tokenizer(character_pattern(is_white_space), SplitBehavior::removed);
}

// \w+|[^\w\s]+
PreTokenizer read_whitespace(const io::KeyReader& description) {
  return chained(read_whitespace_split(description),
                 split_pre_tokenizer(character_pattern(is_word_character), SplitBehavior::contiguous));
}

PreTokenizer read_punctuation(const io::KeyReader& description) {
  description.allow_only({"behavior"});
  const io::KeyReader behavior = description["behavior"];
  return split_pre_tokenizer(character_pattern(is_punctuation),
                             behavior.is_null() ? SplitBehavior::isolated : behavior.choose(behaviors));
}

PreTokenizer read_char_delimiter_split(const io::KeyReader& description) {
  description.allow_only({"delimiter"});
  return split_pre_tokenizer(literal_pattern(std::string(read_character(description["delimiter"]))),
                             SplitBehavior::removed);
}

PreTokenizer read_fixed_length(const io::KeyReader& description) {
  description.allow_only({"length"});
  return [length = description["length"].count(5)](const Word& word, const WordSink& sink) {
    for (size_t begin = 0, end = 0; begin < word.text.size(); begin = end) {
      for (int64_t taken = 0; taken < length && end < word.text.size(); ++taken)
        next_character(word.text, end);
      sink(word.part(begin, end));
    }
  };
}

PreTokenizer read_bert_pre_tokenizer(const io::KeyReader& description) {
  return chained(read_whitespace_split(description),
                 split_pre_tokenizer(character_pattern(is_punctuation), SplitBehavior::isolated));
}

}  // namespace grille::text
