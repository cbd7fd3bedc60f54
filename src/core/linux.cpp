#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "grille/core/limits.h"
#include "offered/core/platform.h"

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

std::optional<double> platform::machine_memory() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return std::nullopt;
  return static_cast<double>(machine.totalram + machine.totalswap) * machine.mem_unit;
}

std::string platform::processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 1);
  }
  return {};
}

std::filesystem::path platform::program_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

void platform::run_on_cores(std::span<const int> cores) {
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (const int core : cores) CPU_SET(core, &chosen);
  pthread_setaffinity_np(pthread_self(), sizeof chosen, &chosen);
}

bool platform::ask_for_tiles() {
#ifdef __x86_64__
  constexpr int request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16
  constexpr int tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

void platform::use_huge_pages(void* memory, size_t bytes) {
  madvise(memory, bytes, MADV_HUGEPAGE);
}

void platform::release_pages(void* memory, size_t bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(memory) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<char*>(memory) - lead, lead + bytes, MADV_DONTNEED);
}

}  // namespace grille
