#pragma once

#include "audit/lab.h"

namespace grille::audit {

/// Makes one finding of those with one cause, and puts the errors first.
void rank_findings(const Description& model, Report& report);

/// Lists what applies and was asked for, but ran in no mode.
void list_unprobed(const Description& model, const Options& options, Record& record);

/// Adds the report on one of the subject's parts, each entry under that part's name.
void add_part(Report part, Report& report);

}  // namespace grille::audit
