#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "grille/core/observer.h"

namespace grille::report {

/// Shows progress and warnings on `stream`. A terminal gets one line that is redrawn; a log gets a line now
/// and then. A task that ends quickly shows nothing, unless it is a sizeable download.
Observer console_observer(std::FILE* stream);

/// `text` with each control character, which a terminal might act on, replaced. Tabs and line breaks stay
/// if `keep_layout`, else they become spaces.
std::string printable(std::string_view text, bool keep_layout = false);

/// `text` cut between two characters after about `bytes`, with "..." if it was longer.
std::string shortened(const std::string& text, size_t bytes);

}  // namespace grille::report
