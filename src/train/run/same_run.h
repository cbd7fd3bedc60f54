#pragma once

#include "train/setup.h"

namespace grille::train {

/// Throws CannotResume unless the run in `folder` began with a recipe that means what `setup`'s does, on the
/// same data. With `rate_may_change`, the learning rate, its warm-up and the clipping are not compared.
void check_same_run(const std::filesystem::path& folder, const Setup& setup, bool rate_may_change = false);

}  // namespace grille::train
