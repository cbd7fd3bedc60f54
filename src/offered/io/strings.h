#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace grille::io {

/// The character at `offset`, which moves past it. It is negative for bytes that are not UTF-8.
int32_t next_checked_character(std::string_view text, size_t& offset);

void append_character(std::string& text, char32_t character);

/// The length of the longest prefix of `bytes` that is valid UTF-8.
size_t valid_length(std::string_view bytes);

/// Removes from `bytes` all but an unfinished last character, and returns it with U+FFFD for what is invalid.
std::string take_characters(std::string& bytes);

/// `text` with every occurrence of `from`, which is not empty, changed to `to`.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

/// The length in bytes of the white space character that `text` starts with, else 0.
size_t leading_space(std::string_view text);

/// UTF-8 text without white space at either end, by the rule of Python's `str.strip`.
std::string_view trim(std::string_view text);

/// With ASCII letters in lower case.
std::string lower_case(std::string_view text);

/// The pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The number, if all of `text` is one decimal integer.
std::optional<int64_t> parse_integer(std::string_view text);

/// The value of a numeral as spreadsheets, pandas and NumPy write one: 1.50, 1,5 or 1.5e+00.
std::optional<double> parse_number(std::string_view text);

/// The same if it is whole.
std::optional<int64_t> parse_whole_number(std::string_view text);

/// Whether `words`, which has a space between each two, holds `word`.
bool is_one_of(std::string_view word, std::string_view words);

/// "'a', 'b', 'c'", cut short if there are many.
std::string quote_all(std::span<const std::string> texts);

}  // namespace grille::io
