#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/core/token.h"

namespace grille::text {

/// How far an id may lie past the number of pieces. Ids may have gaps, but tables are indexed by them.
constexpr int64_t max_unused_ids = 1 << 20;

/// SentencePiece's sign for a space, U+2581.
constexpr std::string_view space_mark = "▁";

/// Pieces and their ids, in both directions.
class Vocabulary {
 public:
  /// At most `capacity` pieces may be added.
  explicit Vocabulary(size_t capacity);

  /// False, and nothing is added, if the piece or the id is taken.
  bool add(std::string_view piece, Token token);

  std::optional<Token> find(std::string_view piece) const;
  std::optional<std::string_view> piece(Token token) const;
  int64_t count() const { return count_; }
  /// One more than the largest id.
  int64_t id_limit() const { return static_cast<int64_t>(spans_.size()); }

 private:
  static constexpr Token empty_slot = -1;
  static constexpr uint32_t no_piece = UINT32_MAX;

  struct Span {
    uint32_t offset = no_piece;
    uint32_t size = 0;
  };

  /// The slot that holds `piece`, or the empty one where it would go.
  size_t slot_of(std::string_view piece) const;

  std::string bytes_;
  std::vector<Span> spans_;   // [id]
  std::vector<Token> slots_;  // open addressing, at most half full
  int64_t count_ = 0;
};

/// The piece that stands for a raw byte, such as "<0x0A>".
std::string byte_piece(uint8_t byte);

}  // namespace grille::text
