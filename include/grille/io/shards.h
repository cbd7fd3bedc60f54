#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "grille/core/observer.h"

/// Wherever data is named, the name is a file, "-" for standard input, a folder, a pattern such as
/// "train-*.jsonl", or what `shard_list` makes of several.
namespace grille::io {

/// One name for all of `names`, in their order.
std::string shard_list(std::span<const std::string> names);

/// Whether `name` stands for anything that exists.
bool names_data(const std::filesystem::path& name);

/// The files that `name` stands for. Those of a folder or a pattern are sorted by name.
std::vector<std::filesystem::path> shards_of(const std::filesystem::path& name,
                                             const Observer& observer = {});

}  // namespace grille::io
