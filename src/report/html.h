#pragma once

#include <string>
#include <string_view>

namespace grille::report {

/// `text` as it must be written inside an element or an attribute of HTML or SVG. Line breaks stay.
std::string escape_markup(std::string_view text);

/// A page with its style inside it. `body` is markup.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace grille::report
