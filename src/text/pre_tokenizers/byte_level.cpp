#include "offered/io/strings.h"
#include "text/byte_alphabet.h"
#include "text/pre_tokenizers/pre_tokenizer.h"

namespace grille::text {
namespace {

void respell(const Word& word, const WordSink& sink) {
  std::string spelled;
  for (const unsigned char byte : word.text) {
    const char32_t character = byte_alphabet.characters[byte];
    if (character < 0x80) {
      spelled += static_cast<char>(character);
    } else {
      io::append_character(spelled, character);
    }
  }
  sink({spelled, word.starts_input});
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
  return [add_space, split = std::move(split)](Word word, const WordSink& sink) {
    std::string spaced;
    if (add_space && !word.text.starts_with(' ')) word.text = spaced.append(" ").append(word.text);
    if (!split) return respell(word, sink);
    split(word, [&](const Word& part) { respell(part, sink); });
  };
}

}  // namespace grille::text
