#pragma once

#include <memory>
#include <stdexcept>

#include "grille/core/message.h"

namespace grille {

/// What the library throws for bad input. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  explicit Error(const Message& message);

  /// `what()`, for a front end that spells options in its own way.
  Message message() const { return message_ ? *message_ : Message{{what()}}; }

 private:
  std::shared_ptr<const Message> message_;
};

}  // namespace grille
