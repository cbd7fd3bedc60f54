#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/data/source.h"

namespace grille::io {

enum class Role { text, label, id, unknown };

/// What a header or JSON key stands for, by the options or by the usual names, in any case.
Role role_of(std::string_view name, const DataOptions& options);

struct Columns {
  size_t text = 0;
  std::optional<size_t> label;
};

/// Picks the columns of a header, or says which flag would. An option may also be a number, from 1.
Columns choose_columns(std::span<const std::string> names, const Source& source, int64_t line);

}  // namespace grille::io
