#pragma once

#include <fmt/format.h>

#include <utility>

#include "grille/core/error.h"

namespace grille {

/// Throws an Error. Start the message with the operation or file at fault, and end it with the way out.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace grille
