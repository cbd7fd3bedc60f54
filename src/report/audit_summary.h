#pragma once

#include <string>
#include <vector>

#include "grille/audit/audit.h"
#include "report/table.h"

/// What the text and the page of an audit share.
namespace grille::report {

/// "1 error and 2 hazards in 120 experiments.", and what could not be probed.
std::string audit_verdict(const audit::Report& report);
/// What follows a finding's message, each line with its name.
std::vector<std::pair<const char*, std::string>> finding_lines(const audit::Finding& finding);
/// The declared mask and the modes that ran.
std::string audit_setting(const audit::Report& report);
/// With the modes taken together.
Table probes_table(const audit::Report& report);
std::vector<std::string> skipped_lines(const audit::Report& report);

}  // namespace grille::report
