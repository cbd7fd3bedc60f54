#pragma once

#include <filesystem>
#include <string_view>

namespace grille::text {

/// The settings of a SentencePiece model that the library does not give out.
struct SentencePieceOutline {
  bool is_bpe = false;
  bool has_normalization_table = false;
  bool has_user_pieces = false;  // which are matched before the others
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  std::string_view unknown_surface = " ⁇ ";
};

/// The table is a trie's size in bytes, the trie as a Darts double array in blocks of 256 units, and the
/// replacements, each ending in NUL. The library follows its offsets unchecked.
bool is_sound_charsmap(std::string_view table);

/// Also refuses what libsentencepiece would accept and misread: a file cut between two pieces, or a
/// normalization table that points outside itself.
SentencePieceOutline read_sentencepiece_outline(std::string_view contents, const std::filesystem::path& path);

}  // namespace grille::text
