#pragma once

#include <filesystem>
#include <string_view>

#include "offered/io/bytes.h"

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

/// The 32-bit word number `index`. The caller has checked that it is there.
inline uint32_t word_at(std::string_view bytes, size_t index) {
  return io::load<uint32_t>(bytes.substr(4 * index));
}

/// What leads from a unit of a Darts double array to its children.
inline uint32_t darts_offset(uint32_t unit) {
  return (unit >> 10) << ((unit & 0x200) >> 6);
}

/// Whether every offset of the table stays inside it. The table is a trie's size in bytes, the trie as a
/// Darts double array in blocks of 256 units, and the replacements, each ending in NUL. The library follows
/// its offsets unchecked.
bool is_sound_charsmap(std::string_view table);

/// Also refuses what libsentencepiece would accept and misread: a file cut between two pieces, or a
/// normalization table that points outside itself.
SentencePieceOutline read_sentencepiece_outline(std::string_view contents, const std::filesystem::path& path);

}  // namespace grille::text
