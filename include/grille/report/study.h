#pragma once

#include "grille/study/study.h"

namespace grille::report {

std::string study_as_text(const study::Results& results);
std::string study_as_json(const study::Results& results);
/// One page that needs no other file.
std::string study_as_html(const study::Results& results);

/// Writes results.json and report.html.
void write_study(const study::Results& results, const std::filesystem::path& folder);

}  // namespace grille::report
