#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

/// All that asks more of the system than POSIX does, with `read_container_limits`. A port replaces linux.cpp.
namespace grille::platform {

/// With the swap, in bytes.
std::optional<double> machine_memory();
/// Empty if the system does not tell.
std::string processor_name();
std::filesystem::path program_path();

/// Lets this thread run on just those.
void run_on_cores(std::span<const int> cores);

/// Whether the system lets this process use AMX's tiles from now on.
bool ask_for_tiles();

// Both are only advice.
void use_huge_pages(void* memory, size_t bytes);
/// Of a mapped file. A page that is needed again is read again.
void release_pages(void* memory, size_t bytes);

}  // namespace grille::platform
