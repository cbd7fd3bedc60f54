#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "grille/core/error.h"
#include "grille/mask/mask.h"

namespace grille {

/// Reads the array that `matrix("file.npy")` names; `io::read_npy_mask` is one.
using ArrayLoader = std::function<BoolArray(const std::string& file)>;

class MaskSyntaxError : public Error {
 public:
  MaskSyntaxError(std::string_view text, size_t offset, std::string_view cause);

  /// In characters, from 1.
  size_t column() const { return column_; }
  /// Two lines: the text around the fault, and a caret under it.
  const std::string& pointer() const { return pointer_; }

 private:
  size_t column_;
  std::string pointer_;
};

Mask parse_mask(std::string_view text, const ArrayLoader& load_array = {});

/// A line for each mask of the language, with its arguments and what it shows.
std::string describe_masks();

}  // namespace grille
