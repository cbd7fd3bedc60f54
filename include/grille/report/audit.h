#pragma once

#include <string>

#include "grille/audit/audit.h"

namespace grille::report {

/// The findings, what was probed, and what could not be.
std::string audit_as_text(const audit::Report& report);
/// One object. A size that is not finite is null.
std::string audit_as_json(const audit::Report& report);
/// One page that needs no other file, with each dependency map beside the declared mask.
std::string audit_as_html(const audit::Report& report);

/// One of those, by the extension of `path`: .html, .json, else text.
std::string audit_as_file(const audit::Report& report, const std::string& path);

}  // namespace grille::report
