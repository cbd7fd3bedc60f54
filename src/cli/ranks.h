#pragma once

#include <memory>

#include "grille/train/train.h"

namespace grille::cli {

/// The other processes that mpirun or srun started with this one, or null if there are none. If this process
/// leaves by an exception, the launcher ends them.
std::unique_ptr<train::Ranks> join_ranks();

}  // namespace grille::cli
