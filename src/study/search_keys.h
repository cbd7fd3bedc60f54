#pragma once

#include "offered/train/settings.h"
#include "study/study_file.h"

namespace grille::study {

/// `keys` are those under "search.", and `settings` has the arm's recipe.
Search read_search(nlohmann::json keys, train::Settings settings);

/// Throws if a search would see the seeds of the verdict, or the text of a primary metric.
void check_search_is_apart(const Study& study, const Variant& variant, const Observer& observer);

}  // namespace grille::study
