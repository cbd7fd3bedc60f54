#include "text/patterns/pattern.h"
#include "text/pre_tokenizers/pre_tokenizer.h"

namespace grille::text {
namespace {

constexpr std::pair<std::string_view, PrependScheme> schemes[] = {
    {"always", PrependScheme::always}, {"first", PrependScheme::first}, {"never", PrependScheme::never}};

}  // namespace

Metaspace read_metaspace_settings(const io::KeyReader& description) {
  // Older files have add_prefix_space for the scheme, and repeat the replacement as str_rep.
  description.allow_only({"replacement", "prepend_scheme", "split", "add_prefix_space", "str_rep"});
  Metaspace settings{.mark = std::string(read_character(description["replacement"])),
                     .split = description["split"].flag(true)};
  const io::KeyReader scheme = description["prepend_scheme"];
  if (!scheme.is_null()) settings.prepend = scheme.choose(schemes);
  if (!description["add_prefix_space"].flag(true)) {
    if (!scheme.is_null() && settings.prepend != PrependScheme::never) {
      scheme.refuse("contradicts add_prefix_space");
    }
    settings.prepend = PrependScheme::never;
  }
  return settings;
}

PreTokenizer metaspace_pre_tokenizer(const Metaspace& settings) {
  PreTokenizer split = split_pre_tokenizer(literal_pattern(settings.mark), SplitBehavior::merged_with_next);
  return [settings, split = std::move(split)](const Word& word, const WordSink& sink) {
    Respelled marked(word);
    const bool prepend = settings.prepend == PrependScheme::always ||
                         (settings.prepend == PrependScheme::first && word.starts_input);
    if (prepend && !word.text.starts_with(' ') && !word.text.starts_with(settings.mark))
      marked.text = settings.mark;
    for (size_t index = 0; index < word.text.size(); ++index) {
      word.text[index] == ' ' ? marked.text += settings.mark : marked.text += word.text[index];
      marked.mark(index);
    }
    const Word whole = marked.word();
    settings.split ? split(whole, sink) : sink(whole);
  };
}

PreTokenizer read_metaspace(const io::KeyReader& description) {
  return metaspace_pre_tokenizer(read_metaspace_settings(description));
}

}  // namespace grille::text
