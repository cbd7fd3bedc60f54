#include "offered/io/strings.h"
#include "text/byte_alphabet.h"
#include "text/pre_tokenizers/pre_tokenizer.h"

namespace grille::text {
namespace {

void respell(const Word& word, const WordSink& sink) {
  Respelled spelled(word);
  for (size_t index = 0; index < word.text.size(); ++index) {
    const char32_t character = byte_alphabet.characters[static_cast<unsigned char>(word.text[index])];
    if (character < 0x80) {
      spelled.text += static_cast<char>(character);
    } else {
      io::append_character(spelled.text, character);
    }
    spelled.mark(index);
  }
  sink(spelled.word());
}

}  // namespace

PreTokenizer read_byte_level(const io::KeyReader& description, std::optional<bool> prefix_space) {
  // trim_offsets changes only the reported offsets of tokens, never their ids.
  description.allow_only({"add_prefix_space", "trim_offsets", "use_regex"});
  const bool add_space = prefix_space.value_or(description["add_prefix_space"].flag());
  PreTokenizer split;
  if (description["use_regex"].flag(true)) {
    split = split_pre_tokenizer(gpt2_pattern(), SplitBehavior::isolated);
  }
  return [add_space, split = std::move(split)](const Word& given, const WordSink& sink) {
    Respelled spaced(given);
    if (add_space && !given.text.starts_with(' ')) spaced.text = " ";
    for (size_t index = 0; !spaced.text.empty() && index < given.text.size(); ++index) {
      spaced.text += given.text[index];
      spaced.mark(index);
    }
    const Word word = spaced.text.empty() ? given : spaced.word();
    if (!split) return respell(word, sink);
    split(word, [&](const Word& part) { respell(part, sink); });
  };
}

}  // namespace grille::text
