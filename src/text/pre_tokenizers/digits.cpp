#include "text/pre_tokenizers/pre_tokenizer.h"
#include "text/unicode.h"

namespace grille::text {
PreTokenizer read_digits(JsonValue description, const PreTokenizerOverrides&) {
  description.allow_only({"individual_digits"});
  const bool individual = description["individual_digits"].boolean();
  return split_pre_tokenizer(character_pattern(is_numeric),
                             individual ? SplitBehavior::isolated : SplitBehavior::contiguous);
}

}  // namespace grille::text
