#pragma once

#include <nlohmann/json.hpp>

#include "offered/io/key_reader.h"

namespace grille::io {

/// The parser adds a member without a search, which in a vocabulary of 250,000 pieces would take minutes.
/// A key that is given twice is then there twice.
template <class Key, class Value, class... Rest>
struct Members : nlohmann::ordered_map<Key, Value, Rest...> {
  using nlohmann::ordered_map<Key, Value, Rest...>::ordered_map;

  Value& operator[](const Key& key) {
    // A pair with a constant key may throw as it moves, so the vector itself would copy each value's tree.
    if (this->size() == this->capacity()) {
      Members larger;
      larger.reserve(2 * this->size() + 1);
      for (auto& [own, value] : *this) larger.emplace_back(own, std::move(value));
      this->swap(larger);
    }
    return this->emplace_back(key, Value()).second;
  }
};

/// As `parse_json`.
OrderedJson parse_ordered_json(std::string_view text, const std::filesystem::path& path);

}  // namespace grille::io
