#pragma once

#include <span>
#include <string>
#include <string_view>

namespace grille {

/// A sentence for an unknown name: "Did you mean 'causal'?" when one of `known` is close, else all of them.
std::string suggest(std::string_view given, std::span<const std::string_view> known);

}  // namespace grille
