#include "grille/core/limits.h"

#include <sys/resource.h>

#include <algorithm>

#include "offered/core/fail.h"
#include "offered/core/platform.h"

namespace grille {

double usable_memory() {
  static const double bytes = [] {
    constexpr double unlimited = 1e19;
    rlimit space{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    return std::min({read_container_limits().bytes.value_or(unlimited),
                     platform::machine_memory().value_or(unlimited), static_cast<double>(space.rlim_cur)});
  }();
  return bytes;
}

void check_fits(double bytes, std::string_view what, std::string_view advice) {
  if (bytes > usable_memory())
    fail("{} needs at least {:.1f} GB of memory, but this process may use {:.1f} GB.{}{}", what, bytes / 1e9,
         usable_memory() / 1e9, advice.empty() ? "" : " ", advice);
}

}  // namespace grille
