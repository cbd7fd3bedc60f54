#include "offered/text/unicode.h"
#include "text/pre_tokenizers/pre_tokenizer.h"

namespace grille::text {
PreTokenizer read_digits(const io::KeyReader& description) {
  description.allow_only({"individual_digits"});
  const bool individual = description["individual_digits"].flag();
  return split_pre_tokenizer(character_pattern(is_numeric),
                             individual ? SplitBehavior::isolated : SplitBehavior::contiguous);
}

}  // namespace grille::text
