#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "grille/mask/parse.h"

namespace grille::masks {

/// An argument in a mask's text.
struct Value {
  size_t offset = 0;  // where it starts in the text
  std::variant<std::monostate, int64_t, bool, std::string, Mask, std::vector<Value>> content;

  bool given() const { return content.index() != 0; }
};

/// The arguments of one mask, in the order of its parameters.
struct Call {
  std::string_view text;
  std::span<const Value> arguments;
  const ArrayLoader& load_array;
};

/// A name of the mask language.
struct Word {
  std::string_view name;
  std::string_view meaning;  // when position i sees key j
  std::vector<std::string_view> parameters;
  size_t required = 0;
  Mask (*build)(const Call&) = nullptr;
};

std::span<const Word> vocabulary();

}  // namespace grille::masks
