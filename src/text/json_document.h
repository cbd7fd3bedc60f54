#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace grille::text {

/// A JSON file as one array of nodes in reading order. A tokenizer.json holds up to a million small values,
/// and a tree with an allocation for each takes several times as long to build and free.
struct JsonDocument {
  enum class Kind : uint8_t { null, boolean, integer, real, string, array, object };

  /// An object's members follow it as pairs of a string node and a value.
  struct Node {
    Kind kind;
    uint32_t end;    // the index after this node's last descendant
    int64_t number;  // a Boolean or an integer; for a real, its bits; for a string, its offset
    uint32_t size;   // a string's bytes, or a container's values
  };

  JsonDocument(std::filesystem::path file, std::string_view contents);

  std::filesystem::path path;
  std::vector<Node> nodes;
  std::string strings;
};

}  // namespace grille::text
