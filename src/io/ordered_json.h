#pragma once

#include <nlohmann/json.hpp>

#include "offered/io/key_reader.h"

namespace grille::io {

/// The parser adds a member without a search, which in a vocabulary of 250,000 pieces would take minutes.
/// A key that is given twice is then there twice.
template <class Key, class Value, class... Rest>
struct Members : nlohmann::ordered_map<Key, Value, Rest...> {
  using nlohmann::ordered_map<Key, Value, Rest...>::ordered_map;

  Value& operator[](const Key& key) { return this->emplace_back(key, Value()).second; }
};

/// As `parse_json`.
OrderedJson parse_ordered_json(std::string_view text, const std::filesystem::path& path);

}  // namespace grille::io
