#include "text/pre_tokenizers/pre_tokenizer.h"
#include "text/unicode.h"
#include "text/utf8.h"

namespace grille::text {
namespace {

void find_digits(std::string_view text, const MatchSink& sink) {
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    if (is_numeric(next_character(text, end))) sink(begin, end);
  }
}

}  // namespace

PreTokenizer read_digits(JsonValue description, const PreTokenizerOverrides&) {
  description.allow_only({"individual_digits"});
  const bool individual = description["individual_digits"].boolean();
  return split_pre_tokenizer(find_digits, individual ? SplitBehavior::isolated : SplitBehavior::contiguous);
}

}  // namespace grille::text
