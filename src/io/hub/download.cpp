#include "io/hub/download.h"

#include <fcntl.h>

#include <random>

#include "io/hub/retry.h"
#include "offered/io/descriptor.h"
#include "offered/io/digest.h"
#include "offered/io/file_lock.h"
#include "offered/io/message.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

class BlobWriter {
 public:
  BlobWriter(const Download& job, HttpClient& client, fs::path draft, const Observer& observer)
      : job_(job),
        client_(client),
        observer_(observer),
        size_(*job.remote.size),
        draft_(std::move(draft)),
        file_(draft_, O_WRONLY | O_CREAT | O_APPEND) {}

  void write_to(const fs::path& blob) {
    if (file_.size() > size_) file_.clear();
    check_space();
    // What an earlier run left may be the bad part, so a resumed file gets a second chance from the start.
    for (bool resumed = file_.size() > 0;; resumed = false) {
      receive_all();
      if (matches_etag(draft_, job_.remote.etag)) break;
      if (!resumed) discard("its hash is not the one that the hub announced");
      file_.clear();
    }
    file_.flush();
    std::error_code error;
    fs::rename(draft_, blob, error);
    if (error) fail_in(blob, "cannot write: {}", system_cause(error.value()));
  }

 private:
  [[noreturn]] void discard(std::string_view cause) const {
    std::error_code ignored;
    fs::remove(draft_, ignored);
    fail_in(job_.model, "the download of {} was discarded: {}. Try again.", job_.file, cause);
  }

  void check_space() const {
    std::error_code error;
    const fs::space_info space = fs::space(draft_, error);
    if (!error && space.capacity > 0 && std::cmp_less(space.available, size_ - file_.size())) {
      fail_in(job_.model, "{} needs {} MB, but the cache's disk has {} MB free. Set HF_HOME to another disk.",
              job_.file, size_ / 1'000'000, space.available / 1'000'000);
    }
  }

  /// Keeps trying for as long as each try gets further than the last.
  void receive_all() {
    int64_t furthest = file_.size();
    for (int failures = 0; file_.size() < size_;) {
      const Response response = receive();
      if (file_.size() == size_) return;
      if (response.status == 416) file_.clear();  // the server has less than it announced
      failures = file_.size() > furthest ? 1 : failures + 1;
      furthest = std::max(furthest, file_.size());
      const bool ended_early = response.succeeded() || response.status == 416;
      if ((ended_early || response.may_pass()) && wait_to_retry(response, failures, job_.model, observer_))
        continue;
      if (ended_early) discard(fmt::format("it is shorter than the {} bytes that the hub announced", size_));
      fail_in(job_.model, "cannot download {}: {}{}", job_.file, explain(response),
              file_.size() > 0 ? " Run the command again to resume." : "");
    }
  }

  Response receive() {
    int64_t done = file_.size();
    bool started = false;
    const auto append = [&](const Response& response, std::string_view bytes) {
      if (!std::exchange(started, true)) {
        // A server may ignore the range and send everything.
        if (response.status != 206) {
          file_.clear();
          done = 0;
        } else if (!response.header("content-range").starts_with(fmt::format("bytes {}-", done))) {
          discard("the server sent another part than was asked for");
        }
      }
      done += std::ssize(bytes);
      if (done > size_) discard(fmt::format("it is longer than the {} bytes that the hub announced", size_));
      file_.write(bytes);
      if (done < size_) observer_.progress({job_.file, done, size_, Progress::Unit::bytes});
    };
    return client_.send({.url = job_.remote.url, .first_byte = done, .on_body = append});
  }

  const Download& job_;
  HttpClient& client_;
  const Observer& observer_;
  int64_t size_;
  fs::path draft_;
  Descriptor file_;
};

}  // namespace

fs::path download(const Download& job, HttpClient& client, const HubCache& cache, const Observer& observer) {
  const RemoteFile& remote = job.remote;
  const fs::path blob = cache.blob_path(remote.etag);
  fs::path draft = blob.string() + ".incomplete";
  std::error_code ignored;
  bool reported = false;
  const auto report = [&](int64_t done) {
    reported = true;
    observer.progress({job.file, done, *remote.size, Progress::Unit::bytes});
  };
  const FileLock lock(cache.lock_path(remote.etag), [&] {
    if (!reported) observer.warn(about(job.model, "waiting for another download of {}", job.file));
    const uintmax_t done = fs::file_size(draft, ignored);
    report(std::cmp_less(done, *remote.size) ? static_cast<int64_t>(done) : 0);
  });
  if (!std::cmp_equal(fs::file_size(blob, ignored), *remote.size)) {
    if (!lock.held()) draft = fmt::format("{}.{:08x}.incomplete", blob.string(), std::random_device()());
    BlobWriter(job, client, draft, observer).write_to(blob);
    reported = true;
  }
  if (reported) report(*remote.size);
  return cache.link(remote.commit, job.file, remote.etag);
}

}  // namespace grille::io
