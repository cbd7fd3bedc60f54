#include "grille/core/limits.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "core/fail.h"

namespace grille {
namespace {

// "max" and -1 mean that there is none.
std::optional<double> next_limit(std::istream&& file) {
  double value = 0;
  return file >> value && value > 0 ? std::optional(value) : std::nullopt;
}

void tighten(std::optional<double>& limit, std::optional<double> amount, std::optional<double> period = 1) {
  if (amount && period) limit = std::min(limit.value_or(*amount / *period), *amount / *period);
}

void read_group(const std::filesystem::path& folder, ContainerLimits& limits) {
  const auto number = [&](const char* name) { return next_limit(std::ifstream(folder / name)); };
  double quota = 0;
  if (std::ifstream both(folder / "cpu.max"); both >> quota)
    tighten(limits.cores, quota, next_limit(std::move(both)));
  tighten(limits.cores, number("cpu.cfs_quota_us"), number("cpu.cfs_period_us"));
  tighten(limits.bytes, number("memory.max"));
  tighten(limits.bytes, number("memory.limit_in_bytes"));
}

}  // namespace

ContainerLimits read_container_limits(const std::filesystem::path& root) {
  ContainerLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "number:controllers:path". Version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    std::filesystem::path folder = root / "sys/fs/cgroup" / controllers;
    read_group(folder, limits);
    for (const std::filesystem::path& name : std::filesystem::path(path).relative_path())
      read_group(folder /= name, limits);
  }
  return limits;
}

double usable_memory() {
  static const double bytes = [] {
    std::optional<double> least = read_container_limits().bytes;
    struct sysinfo machine{};
    if (sysinfo(&machine) == 0)
      tighten(least, static_cast<double>(machine.totalram + machine.totalswap) * machine.mem_unit);
    if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0)
      tighten(least, static_cast<double>(space.rlim_cur));
    return least.value_or(1e19);
  }();
  return bytes;
}

void check_fits(double bytes, std::string_view what, std::string_view advice) {
  if (bytes > usable_memory())
    fail("{} needs at least {:.1f} GB of memory, but this process may use {:.1f} GB.{}{}", what, bytes / 1e9,
         usable_memory() / 1e9, advice.empty() ? "" : " ", advice);
}

}  // namespace grille
