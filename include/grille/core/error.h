#pragma once

#include <stdexcept>

namespace grille {

/// What the library throws for bad input. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace grille
