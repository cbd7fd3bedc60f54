#pragma once

#include <optional>
#include <string_view>

#include "io/checkpoint/pickle.h"

namespace grille::io {

/// Whether a checkpoint may mention this class or function.
bool is_permitted_global(std::string_view module, std::string_view name);

/// What stands for a call of a permitted global, or nothing if PyTorch never writes such a call.
std::optional<PickleValue> result_of_call(const PickleValue& function, const PickleValue& arguments);

}  // namespace grille::io
