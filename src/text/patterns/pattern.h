#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "offered/io/key_reader.h"

namespace grille::text {

using MatchSink = std::function<void(size_t begin, size_t end)>;

/// Reports the matches in a text from left to right, as byte offsets. They do not overlap.
using Pattern = std::function<void(std::string_view text, const MatchSink&)>;

/// Reads {"String": ...} or {"Regex": ...}.
Pattern read_pattern(const io::KeyReader& description);
/// A string of one character.
std::string_view read_character(const io::KeyReader& value);

/// Each character that passes the test.
Pattern character_pattern(bool (*matches)(char32_t));

/// `wanted` must not be empty.
Pattern literal_pattern(std::string wanted);

/// What `expression`, a string in Oniguruma's syntax, matches there.
Pattern regex_pattern(const io::KeyReader& expression);

/// GPT-2's split into words.
Pattern gpt2_pattern();

/// A scanner for `expression` if it is the split of GPT-2, Llama 3 or Qwen, else an empty function.
Pattern known_pattern(std::string_view expression);

/// Rewrites an expression from Oniguruma's Ruby syntax, which tokenizer.json uses, to ICU's. What the two
/// might read differently is refused.
std::string to_icu_syntax(const io::KeyReader& expression);

}  // namespace grille::text
