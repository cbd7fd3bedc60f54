#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "grille/core/observer.h"

/// Data files, for readers that know more of their contents than `read_examples` does.
namespace grille::io {

/// A whole file as valid UTF-8, with "\n" line ends and no byte-order mark.
std::string read_text(const std::filesystem::path& path, const Observer& observer = {});

/// Calls `visit(object, shard, line)` on each row of JSON Lines, in all shards of `name`.
void for_each_json_object(
    const std::filesystem::path& name, const std::string& encoding, const Observer& observer,
    const std::function<void(const nlohmann::json&, const std::filesystem::path&, int64_t)>& visit);

/// `path` without an ending such as .gz.
std::filesystem::path uncompressed_name(const std::filesystem::path& path);

/// Stands for the contents of all shards of `name`, which can be read again afterwards. With
/// `with_extensions`, also for the formats that their names imply.
std::string fingerprint_data(const std::filesystem::path& name, bool with_extensions = false);

}  // namespace grille::io
