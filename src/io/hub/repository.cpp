#include "io/hub/repository.h"

#include <chrono>

#include "io/hub/download.h"
#include "io/hub/retry.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {

namespace fs = std::filesystem;

HubRepository::HubRepository(const std::string& repository, std::string revision, HubSettings settings,
                             Observer observer)
    : repository_(repository),
      revision_(std::move(revision)),
      name_(revision_ == "main" ? repository : repository + "@" + revision_),
      settings_(std::move(settings)),
      observer_(std::move(observer)),
      cache_(settings_.cache, repository) {
  if (is_hash(revision_, 40)) commit_ = revision_;
  if (settings_.offline) why_offline_ = "HF_HUB_OFFLINE is set.";
}

fs::path HubRepository::require(const std::string& file) {
  std::optional<fs::path> path = find(file, true);
  if (!path) fail_in(name_, "the hub has no {} for this model (HTTP 404). Check the name.", file);
  return *std::move(path);
}

std::optional<fs::path> HubRepository::find(const std::string& file, bool required) {
  const std::scoped_lock lock(mutex_);
  if (commit_.empty()) settle_commit(file);
  if (commit_.empty()) return std::nullopt;

  std::optional<fs::path> path = cache_.find(commit_, file);
  // A required file is worth a request even if it was absent before, since the alternative is to fail.
  if (!path && (required || !is_known_absent(file))) {
    // A busy hub was not worth a wait while the cache had all that was needed.
    if (std::exchange(was_busy_, false) && !ask(file, true).response.may_pass()) why_offline_.clear();
    if (why_offline_.empty()) {
      path = fetch(file);
    } else if (required) {
      fail_in(name_, "{} is not in the cache, and {}", file, why_offline_);
    } else if (warned_.insert(file).second) {
      observer_.warn(
          about(name_, "going on without {}: it is not in the cache, and the hub cannot be asked", file));
    }
  }
  // Only now, so that the reference never names a commit that has no snapshot.
  if (path && why_offline_.empty()) cache_.set_commit(revision_, commit_);
  return path;
}

/// Leaves the commit unsettled only when a mirror has neither `file` nor a config.
void HubRepository::settle_commit(const std::string& file) {
  const std::optional<std::string> cached = cache_.commit_of(revision_);
  if (why_offline_.empty()) {
    // Mirrors name the commit only for a file that exists, so ask about the likeliest one.
    const std::string probe = cached && cache_.find(*cached, file) ? file : "config.json";
    RemoteFile remote = ask(probe, !cached);
    if (remote.commit.empty() && remote.is_absent() && probe != file) remote = ask(file, !cached);
    commit_ = remote.commit;
    if (!commit_.empty() || (remote.is_absent() && !cached)) return;
    why_offline_ = explain(remote.response);
    was_busy_ = cached && remote.response.is_busy();
    if (cached) observer_.warn(about(name_, "using the cached copy, since {}", why_offline_));
  }
  if (!cached) {
    const std::string cause = settings_.offline ? why_offline_ : std::exchange(why_offline_, "");
    fail_in(name_, "no such folder or cached model, and {}", cause);
  }
  commit_ = *cached;
}

bool HubRepository::is_known_absent(const std::string& file) const {
  if (cache_.is_absent(commit_, file)) return true;
  const auto age = cache_.doubt_age(commit_, file);
  return age && (*age < std::chrono::hours(24) || !why_offline_.empty());
}

std::optional<fs::path> HubRepository::fetch(const std::string& file) {
  RemoteFile remote = ask(file, true);
  if (remote.is_absent()) {
    cache_.mark_absent(commit_, file, !remote.response.header("x-error-code").empty());
    return std::nullopt;
  }
  if (!remote.exists()) fail_in(name_, "cannot get {}: {}", file, explain(remote.response));
  if (!remote.commit.empty() && remote.commit != commit_) {
    fail_in(name_, "the hub offers {} from commit {}, not from {}", file, remote.commit, commit_);
  }
  if (remote.size.value_or(-1) < 0 || !(is_hash(remote.etag, 40) || is_hash(remote.etag, 64))) {
    fail_in(name_, "the hub gave no size or hash for {}, so it cannot be verified. Check HF_ENDPOINT.", file);
  }
  remote.commit = commit_;
  return download({name_, file, std::move(remote)}, *client_, cache_, observer_);
}

RemoteFile HubRepository::ask(const std::string& file, bool patient) {
  std::string url = fmt::format("{}/{}/resolve/{}", settings_.endpoint, repository_,
                                escape_url_part(commit_.empty() ? revision_ : commit_));
  for (const std::string_view part : split(file, '/')) url += "/" + escape_url_part(part);
  if (!client_) client_.emplace(settings_);
  for (int failures = 1;; ++failures) {
    RemoteFile remote = ask_about(*client_, url, commit_.empty() ? Question::commit : Question::everything);
    if (!patient || !remote.response.may_pass() ||
        !wait_to_retry(remote.response, failures, name_, observer_))
      return remote;
  }
}

}  // namespace grille::io
