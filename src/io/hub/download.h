#pragma once

#include <filesystem>
#include <string>

#include "grille/core/observer.h"
#include "io/hub/cache.h"
#include "io/hub/remote_file.h"

namespace grille::io {

struct Download {
  std::string model;  // for messages
  std::string file;
  RemoteFile remote;  // with its commit, etag and size
};

/// Puts the file in the cache and returns its path there. A blob gets its name only once its length and hash
/// are right; until then it is ETAG.incomplete, from which a later call resumes.
std::filesystem::path download(const Download& job, HttpClient& client, const HubCache& cache,
                               const Observer& observer);

}  // namespace grille::io
