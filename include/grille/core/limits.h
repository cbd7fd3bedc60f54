#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace grille {

/// What a container allows, beyond what the machine has.
struct ContainerLimits {
  std::optional<double> cores;
  std::optional<double> bytes;
};

/// The tightest of this process's control groups, of version 1 or 2, in the file system at `root`.
ContainerLimits read_container_limits(const std::filesystem::path& root = "/");

/// The least of the machine's memory with its swap, the container's limit, and `ulimit -v`.
double usable_memory();

/// Throws, with both sizes, unless that holds `bytes`.
void check_fits(double bytes, std::string_view what, std::string_view advice = {});

}  // namespace grille
