#pragma once

#include <span>
#include <string>

#include "grille/infer/evaluation.h"

namespace grille::report {

std::string evaluation_as_text(const Evaluation& evaluation, const Evaluation::Result& result);
std::string evaluation_as_json(const Evaluation& evaluation, const Evaluation::Result& result);
std::string items_as_json_lines(std::span<const TaskItem> items, const TaskResult& result);

}  // namespace grille::report
