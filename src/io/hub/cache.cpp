#include "io/hub/cache.h"

#include "grille/io/file.h"
#include "io/hub/remote_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, const std::error_code& error) {
  fail_in(path, "cannot write to the cache: {}. Set HF_HOME to a folder that you can write to.",
          system_cause(error.value()));
}

fs::path with_folder(fs::path path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) fail_to_write(path.parent_path(), error);
  return path;
}

void try_to_write(const fs::path& path, std::string_view contents) {
  try {
    write_file(with_folder(path), contents);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the cache may be read-only
  }
}

bool is_file(const fs::path& path) {
  return is_regular_file(quiet_status(path));
}

}  // namespace

HubCache::HubCache(const fs::path& root, std::string_view repository) {
  std::string name = "models";
  for (const std::string_view part : split(repository, '/')) name.append("--").append(part);
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  const fs::path path = folder_ / "refs" / revision;
  if (!is_file(path)) return std::nullopt;
  std::string commit(trim(read_file(path, 1024)));
  if (!is_hash(commit, 40)) return std::nullopt;
  return commit;
}

std::optional<fs::path> HubCache::find(const std::string& commit, std::string_view file) const {
  fs::path path = folder_ / "snapshots" / commit / file;
  if (!is_file(path)) return std::nullopt;
  return path;
}

fs::path HubCache::absence_path(const std::string& commit, std::string_view file) const {
  return folder_ / ".no_exist" / commit / file;
}

fs::path HubCache::doubt_path(const std::string& commit, std::string_view file) const {
  return absence_path(commit, file) += ".unconfirmed";
}

bool HubCache::is_absent(const std::string& commit, std::string_view file) const {
  return is_file(absence_path(commit, file));
}

std::optional<fs::file_time_type::duration> HubCache::doubt_age(const std::string& commit,
                                                                std::string_view file) const {
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(doubt_path(commit, file), error);
  if (error) return std::nullopt;
  return fs::file_time_type::clock::now() - written;
}

fs::path HubCache::blob_path(const std::string& etag) const {
  return with_folder(folder_ / "blobs" / etag);
}

fs::path HubCache::lock_path(const std::string& etag) const {
  return with_folder(locks_ / (etag + ".lock"));
}

fs::path HubCache::link(const std::string& commit, std::string_view file, const std::string& etag) const {
  fs::path path = with_folder(folder_ / "snapshots" / commit / file);
  if (is_file(path)) return path;
  const fs::path blob = blob_path(etag);
  std::error_code error;
  fs::remove(path, error);  // a link to a blob that is gone
  fs::create_symlink(blob.lexically_relative(path.parent_path()), path, error);
  // On a file system without links, the snapshot holds the file itself.
  if (error && !is_file(path)) fs::rename(blob, path, error);
  if (error && !is_file(path)) fail_to_write(path, error);
  return path;
}

void HubCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (revision != commit && commit_of(revision) != commit) try_to_write(folder_ / "refs" / revision, commit);
}

void HubCache::mark_absent(const std::string& commit, std::string_view file, bool is_sure) const {
  try_to_write(is_sure ? absence_path(commit, file) : doubt_path(commit, file), "");
}

}  // namespace grille::io
