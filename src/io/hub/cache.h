#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace grille::io {

/// One repository's part of huggingface_hub's cache:
///
///     models--OWNER--NAME/blobs/ETAG
///                         snapshots/COMMIT/FILE   a relative link to a blob
///                         refs/REVISION           holds a commit
///                         .no_exist/COMMIT/FILE   empty: the commit has no such file
///     .locks/models--OWNER--NAME/ETAG.lock
class HubCache {
 public:
  HubCache(const std::filesystem::path& root, std::string_view repository);

  std::optional<std::string> commit_of(const std::string& revision) const;
  std::optional<std::filesystem::path> find(const std::string& commit, std::string_view file) const;
  bool is_absent(const std::string& commit, std::string_view file) const;
  /// When a mirror last said that it lacks the file, as an age; nothing if none has.
  std::optional<std::filesystem::file_time_type::duration> doubt_age(const std::string& commit,
                                                                     std::string_view file) const;

  /// These make the folder that the path lies in.
  std::filesystem::path blob_path(const std::string& etag) const;
  std::filesystem::path lock_path(const std::string& etag) const;
  std::filesystem::path link(const std::string& commit, std::string_view file, const std::string& etag) const;

  /// These only save requests, so they do nothing in a cache that is read-only.
  void set_commit(const std::string& revision, const std::string& commit) const;
  /// A mirror may lack what the commit has, so its word is not sure, and is kept where no other client reads.
  void mark_absent(const std::string& commit, std::string_view file, bool is_sure) const;

 private:
  std::filesystem::path absence_path(const std::string& commit, std::string_view file) const;
  std::filesystem::path doubt_path(const std::string& commit, std::string_view file) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace grille::io
