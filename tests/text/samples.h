#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "grille/text/tokenizer.h"

namespace grille::testing {

using Tokens = std::vector<Token>;

/// A tokenizer.json in Llama 2's older form. Its ids are <unk> 0, <s> 1, </s> 2, the bytes of "é" 3 and 4,
/// "▁" 5, "a" 6, "b" 7, "▁a" 8, "ab" 9, "aa" 10, "aaaa" 11, and the added token "[x]" 12.
std::string sample_json();

/// `text` with its one occurrence of `from` changed to `to`.
std::string edited(std::string text, std::string_view from, std::string_view to);

/// The sample with `pre_tokenizer` in place of null.
std::string sample_with_pre_tokenizer(std::string_view pre_tokenizer);

/// The sample, split at the matches of `expression`.
std::string sample_with_regex(std::string_view expression);

/// Loads `contents` from a file called `name`.
Tokenizer load_from(std::string_view contents, std::string_view name = "sample.json");

}  // namespace grille::testing
