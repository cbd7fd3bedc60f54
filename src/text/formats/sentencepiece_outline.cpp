#include "text/formats/sentencepiece_outline.h"

#include <cstdint>

#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::text {
namespace {

namespace fs = std::filesystem;

// Field numbers of sentencepiece_model.proto.
enum ModelField { pieces = 1, trainer_spec = 2, normalizer_spec = 3, denormalizer_spec = 5 };
enum TrainerField { model_type = 3, treat_whitespace_as_suffix = 24, unk_surface = 44 };
enum NormalizerField { precompiled_charsmap = 2, add_dummy_prefix = 3, remove_extra_whitespaces = 4 };

constexpr uint64_t bpe_type = 2;
constexpr uint64_t piece_type = 3;
constexpr uint64_t user_defined = 4;

struct Field {
  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;
};

[[noreturn]] void refuse_damaged(const fs::path& path) {
  io::fail_in(path, "this is not a SentencePiece model, or it is truncated or damaged");
}

uint64_t take_varint(std::string_view& rest, const fs::path& path) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  refuse_damaged(path);
}

/// Removes one field from the front of a protocol buffer.
Field take_field(std::string_view& rest, const fs::path& path) {
  enum WireType { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };
  const uint64_t tag = take_varint(rest, path);
  const uint64_t type = tag & 7;
  if (type == varint) return {.number = tag >> 3, .integer = take_varint(rest, path)};
  if (type != delimited && type != fixed64 && type != fixed32) refuse_damaged(path);
  const uint64_t size = type == delimited ? take_varint(rest, path) : type == fixed64 ? 8 : 4;
  if (size > rest.size()) refuse_damaged(path);
  const Field field{.number = tag >> 3, .bytes = rest.substr(0, size)};
  rest.remove_prefix(size);
  return field;
}

void read_setting(uint64_t section, const Field& field, const fs::path& path, SentencePieceOutline& outline) {
  if (section == trainer_spec) {
    if (field.number == model_type) outline.is_bpe = field.integer == bpe_type;
    if (field.number == unk_surface) outline.unknown_surface = field.bytes;
    if (field.number == treat_whitespace_as_suffix && field.integer != 0) {
      io::fail_in(path, "treat_whitespace_as_suffix is not supported");
    }
  } else if (section == normalizer_spec) {
    if (field.number == add_dummy_prefix) outline.add_dummy_prefix = field.integer != 0;
    if (field.number == remove_extra_whitespaces) outline.remove_extra_whitespaces = field.integer != 0;
    if (field.number == precompiled_charsmap) {
      if (!is_sound_charsmap(field.bytes)) refuse_damaged(path);
      outline.has_normalization_table = !field.bytes.empty();
    }
  } else if (field.number == precompiled_charsmap && !field.bytes.empty()) {
    io::fail_in(path, "a denormalizer_spec is not supported");
  }
}

}  // namespace

bool is_sound_charsmap(std::string_view table) {
  if (table.empty()) return true;
  if (table.size() < 4) return false;
  const size_t trie_bytes = word_at(table, 0);
  if (trie_bytes == 0 || trie_bytes % 1024 != 0 || trie_bytes >= table.size() - 4 || table.back() != '\0') {
    return false;
  }
  const std::string_view trie = table.substr(4, trie_bytes);
  const size_t replacement_bytes = table.size() - 4 - trie_bytes;
  constexpr uint32_t is_value = 1U << 31;
  constexpr uint32_t has_leaf = 1U << 8;
  for (size_t index = 0; index < trie_bytes / 4; ++index) {
    const uint32_t unit = word_at(trie, index);
    if ((unit & is_value) != 0 && index > 0) continue;
    const size_t children = index ^ darts_offset(unit);
    if (children >= trie_bytes / 4) return false;
    if ((unit & has_leaf) != 0 && (word_at(trie, children) & ~is_value) >= replacement_bytes) return false;
  }
  return true;
}

SentencePieceOutline read_sentencepiece_outline(std::string_view contents, const fs::path& path) {
  SentencePieceOutline outline;
  bool is_complete = false;
  while (!contents.empty()) {
    Field section = take_field(contents, path);
    is_complete = is_complete || section.number == normalizer_spec;  // the trainer writes it after the pieces
    if (section.number == pieces) {
      const std::string_view piece = take_field(section.bytes, path).bytes;
      if (io::valid_length(piece) < piece.size() || piece.find('\0') != piece.npos) refuse_damaged(path);
      while (!section.bytes.empty()) {
        const Field field = take_field(section.bytes, path);
        if (field.number == piece_type && field.integer == user_defined) outline.has_user_pieces = true;
      }
    } else if (section.number == trainer_spec || section.number == normalizer_spec ||
               section.number == denormalizer_spec) {
      while (!section.bytes.empty())
        read_setting(section.number, take_field(section.bytes, path), path, outline);
    }
  }
  if (!is_complete) refuse_damaged(path);
  return outline;
}

}  // namespace grille::text
