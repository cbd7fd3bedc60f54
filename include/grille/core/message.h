#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace grille {

/// Something that the caller can set, under the name that its field has here.
struct NamedOption {
  std::string name;   // "text_column"
  std::string value;  // what to set it to; empty if the message does not say
};

/// How a front end's users write an option: as a flag, a keyword or a key of a file.
using OptionSpelling = std::function<std::string(const NamedOption&)>;

/// The text of an error or a warning, with the options that it names kept as data.
struct Message {
  std::vector<std::variant<std::string, NamedOption>> parts;

  /// Without a spelling, an option reads as in C++ and Python: `text_column`, or `format="csv"`.
  std::string spelled(const OptionSpelling& spelling = {}) const;
};

}  // namespace grille
