#pragma once

#include "grille/study/study.h"
#include "report/table.h"

namespace grille::report {

/// Metric by metric, with a row for each arm.
Table study_table(const study::Results& results);
/// How the intervals and verdicts were made, and the metrics' flaws.
std::vector<std::string> study_notes(const study::Results& results);

}  // namespace grille::report
