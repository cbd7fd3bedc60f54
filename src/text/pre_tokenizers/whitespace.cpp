#include "offered/text/unicode.h"
#include "text/pre_tokenizers/pre_tokenizer.h"

namespace grille::text {
namespace {

bool is_white_space(char32_t character) {
  return class_of(character) == CharacterClass::space;
}

}  // namespace

PreTokenizer read_whitespace_split(const io::KeyReader& description) {
  description.allow_only({});
  return split_pre_tokenizer(character_pattern(is_white_space), SplitBehavior::removed);
}

PreTokenizer read_bert_pre_tokenizer(const io::KeyReader& description) {
  return [words = read_whitespace_split(description),
          marks = split_pre_tokenizer(character_pattern(is_punctuation), SplitBehavior::isolated)](
             const Word& text, const WordSink& sink) {
    words(text, [&](const Word& word) { marks(word, sink); });
  };
}

}  // namespace grille::text
