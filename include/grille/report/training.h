#pragma once

#include <string>

#include "grille/train/preview.h"
#include "grille/train/train.h"

namespace grille::report {

std::string training_as_text(const train::Result& result, const std::string& folder);
std::string training_as_json(const train::Result& result);

std::string preview_as_text(const train::Preview& preview);
std::string preview_as_json(const train::Preview& preview);

}  // namespace grille::report
