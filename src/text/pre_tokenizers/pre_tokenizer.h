#pragma once

#include <functional>
#include <optional>
#include <string>

#include "offered/io/key_reader.h"
#include "text/patterns/pattern.h"
#include "text/word.h"

namespace grille::text {

/// Cuts a word into smaller ones, and may respell them. An empty function passes the word on whole.
using PreTokenizer = std::function<void(const Word&, const WordSink&)>;

/// Reads a "pre_tokenizer" of tokenizer.json, which may be null. `prefix_space` comes from
/// tokenizer_config.json, and outranks ByteLevel's own.
PreTokenizer read_pre_tokenizer(const io::KeyReader& description, std::optional<bool> prefix_space);

/// Gives `second` each word that `first` makes.
PreTokenizer chained(PreTokenizer first, PreTokenizer second);

/// What becomes of a match.
enum class SplitBehavior { isolated, removed, merged_with_previous, merged_with_next, contiguous };

/// `invert` swaps the matches and the text between them.
PreTokenizer split_pre_tokenizer(Pattern pattern, SplitBehavior behavior, bool invert = false);
PreTokenizer read_split(const io::KeyReader& description);

PreTokenizer read_byte_level(const io::KeyReader& description, std::optional<bool> prefix_space);
PreTokenizer read_whitespace_split(const io::KeyReader& description);
PreTokenizer read_bert_pre_tokenizer(const io::KeyReader& description);
PreTokenizer read_whitespace(const io::KeyReader& description);
PreTokenizer read_punctuation(const io::KeyReader& description);
PreTokenizer read_char_delimiter_split(const io::KeyReader& description);
PreTokenizer read_fixed_length(const io::KeyReader& description);
PreTokenizer read_digits(const io::KeyReader& description);

/// Which words get a space before them: each, the one that starts the input, or none.
enum class PrependScheme { always, first, never };

struct Metaspace {
  std::string mark;  // stands for a space
  PrependScheme prepend = PrependScheme::always;
  bool split = true;
};

/// The pre-tokenizer and the decoder of this name have the same settings.
Metaspace read_metaspace_settings(const io::KeyReader& description);
PreTokenizer metaspace_pre_tokenizer(const Metaspace& settings);
PreTokenizer read_metaspace(const io::KeyReader& description);

}  // namespace grille::text
