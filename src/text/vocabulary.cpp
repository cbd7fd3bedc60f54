#include "text/vocabulary.h"

#include <bit>

namespace grille::text {

Vocabulary::Vocabulary(size_t capacity) : slots_(std::bit_ceil(2 * capacity + 1), empty_slot) {
  spans_.reserve(capacity);
}

bool Vocabulary::add(std::string_view piece, Token token) {
  Token& slot = slots_[slot_of(piece)];
  if (slot != empty_slot || this->piece(token)) return false;
  if (token >= id_limit()) spans_.resize(token + 1);
  spans_[token] = {static_cast<uint32_t>(bytes_.size()), static_cast<uint32_t>(piece.size())};
  bytes_ += piece;
  slot = token;
  ++count_;
  return true;
}

std::optional<Token> Vocabulary::find(std::string_view piece) const {
  const Token token = slots_[slot_of(piece)];
  if (token == empty_slot) return std::nullopt;
  return token;
}

std::optional<std::string_view> Vocabulary::piece(Token token) const {
  if (token < 0 || token >= id_limit() || spans_[token].offset == no_piece) return std::nullopt;
  return std::string_view(bytes_.data() + spans_[token].offset, spans_[token].size);
}

size_t Vocabulary::slot_of(std::string_view piece) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>{}(piece)&mask;
  while (slots_[slot] != empty_slot && this->piece(slots_[slot]) != piece) slot = (slot + 1) & mask;
  return slot;
}

std::string byte_piece(uint8_t byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return {'<', '0', 'x', digits[byte >> 4], digits[byte & 15], '>'};
}

}  // namespace grille::text
