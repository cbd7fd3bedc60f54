#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "grille/core/observer.h"
#include "io/hub/cache.h"
#include "io/hub/remote_file.h"

namespace grille::io {

/// One commit of a model on the hub. The first request settles the commit; after that, the cache answers for
/// every file that it knows about. Safe to share between threads.
class HubRepository {
 public:
  HubRepository(const std::string& repository, std::string revision, HubSettings settings, Observer observer);

  std::optional<std::filesystem::path> find(const std::string& file, bool required = false);
  std::filesystem::path require(const std::string& file);

 private:
  void settle_commit(const std::string& file);
  bool is_known_absent(const std::string& file) const;
  std::optional<std::filesystem::path> fetch(const std::string& file);
  RemoteFile ask(const std::string& file, bool patient);

  std::string repository_;
  std::string revision_;
  std::string name_;  // for messages
  HubSettings settings_;
  Observer observer_;
  HubCache cache_;

  std::mutex mutex_;
  std::optional<HttpClient> client_;  // started when first needed
  std::string commit_;
  std::string why_offline_;  // empty while the hub can be asked
  bool was_busy_ = false;    // that is the reason, and nobody has waited for it yet
  std::set<std::string> warned_;
};

}  // namespace grille::io
