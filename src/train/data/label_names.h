#pragma once

#include <span>
#include <string>
#include <vector>

#include "grille/io/data_file.h"

namespace grille::train {

/// The classes that a training file's labels make, as they are spelled: in order, as numbers if all are
/// whole. Throws unless there are two or more.
std::vector<std::string> label_names_in(std::span<const io::Example> rows, const std::string& path,
                                        const Observer& observer);

}  // namespace grille::train
