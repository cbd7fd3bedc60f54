#include "text/pre_tokenizers/pre_tokenizer.h"

namespace grille::text {
namespace {

/// Each step calls the next, so their number bounds the depth of the stack.
constexpr size_t max_steps = 32;

PreTokenizer read_pre_tokenizer_sequence(const io::KeyReader& description, std::optional<bool> prefix_space) {
  description.allow_only({"pretokenizers"});
  const std::vector<io::KeyReader> steps = description["pretokenizers"].items();
  if (steps.size() > max_steps) description.refuse("has too many steps");
  PreTokenizer chain;
  for (const io::KeyReader& step : steps)
    chain = chained(std::move(chain), read_pre_tokenizer(step, prefix_space));
  return chain;
}

constexpr std::pair<std::string_view, PreTokenizer (*)(const io::KeyReader&)> pre_tokenizer_readers[] = {
    {"BertPreTokenizer", read_bert_pre_tokenizer},
    {"Whitespace", read_whitespace},
    {"Punctuation", read_punctuation},
    {"CharDelimiterSplit", read_char_delimiter_split},
    {"FixedLength", read_fixed_length},
    {"WhitespaceSplit", read_whitespace_split},
    {"Digits", read_digits},
    {"Metaspace", read_metaspace},
    {"Split", read_split},
};

}  // namespace

PreTokenizer chained(PreTokenizer first, PreTokenizer second) {
  if (!first) return second;
  if (!second) return first;
  return [first = std::move(first), second = std::move(second)](const Word& word, const WordSink& sink) {
    first(word, [&](const Word& part) { second(part, sink); });
  };
}

PreTokenizer read_pre_tokenizer(const io::KeyReader& description, std::optional<bool> prefix_space) {
  if (description.is_null()) return {};
  const io::KeyReader type = description["type"];
  if (type.text() == "Sequence") return read_pre_tokenizer_sequence(description, prefix_space);
  if (type.text() == "ByteLevel") return read_byte_level(description, prefix_space);
  return type.choose(pre_tokenizer_readers)(description);
}

}  // namespace grille::text
