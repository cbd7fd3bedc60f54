#include "io/input/input.h"

#include <archive.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <mutex>

#include "grille/core/threads.h"
#include "grille/io/file.h"
#include "grille/io/shards.h"
#include "offered/io/digest.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

constexpr size_t stored_block = 1 << 16;

bool is_standard_input(const std::filesystem::path& path) {
  return path == "-" || path == "/dev/stdin";
}

std::shared_ptr<Descriptor> copy_of(Descriptor&& pipe, int64_t most_bytes) {
  auto copy = std::make_shared<Descriptor>(open_scratch_file(), pipe.path());
  std::string block(stored_block, '\0');
  while (const size_t count = pipe.read(block)) {
    poll_interrupt();
    copy->write({block.data(), count});
    if (copy->size() > most_bytes)
      fail_in(pipe.path(), "a pipe may hold at most the limit of {} bytes", most_bytes);
  }
  return copy;
}

/// A pipe is copied to a file. The copy of standard input is kept, since a job may read its data many times.
std::shared_ptr<Descriptor> open_seekable(const std::filesystem::path& path, int64_t most_bytes) {
  if (is_standard_input(path)) {
    static const std::shared_ptr<Descriptor> kept = copy_of(Descriptor("-", O_RDONLY), most_bytes);
    return kept;
  }
  auto file = std::make_shared<Descriptor>(path, O_RDONLY);
  return file->is_regular() ? file : copy_of(std::move(*file), most_bytes);
}

void refuse_other_formats(std::string_view bytes, const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  refuse_lfs_pointer(path, bytes);
  for (const auto& [at, mark, kind] : {std::tuple{0U, "PK\x03\x04"sv, "a zip archive or a workbook"},
                                       {0, "\xd0\xcf\x11\xe0"sv, "a workbook"},
                                       {257, "ustar"sv, "a tar archive"},
                                       {0, "7z\xbc\xaf"sv, "a 7-Zip archive"},
                                       {0, "\x04\x22\x4d\x18"sv, "compressed with LZ4"},
                                       {0, "PAR1\x15"sv, "a compressed Parquet file"},
                                       {0, "\x93NUMPY"sv, "a NumPy array"},
                                       {0, "\x80\x04\x95"sv, "a pickle"},
                                       {0, "\x80\x05\x95"sv, "a pickle"},
                                       {0, "SQLite format 3\0"sv, "a database"},
                                       {0, "%PDF-"sv, "a PDF"},
                                       {0, "{\\rtf"sv, "rich text"}}) {
    const bool could_be_text = at > 0 && bytes.substr(0, at).find('\0') == std::string_view::npos;
    if (bytes.size() > at && bytes.substr(at).starts_with(mark) && !could_be_text)
      fail_in(path, "this is {}. Unpack it, or save it as CSV, JSON Lines, Parquet or plain text.", kind);
  }
}

}  // namespace

Input::Input(const std::filesystem::path& path)
    : file_(open_seekable(path, max_data_bytes)),
      stored_(stored_block, '\0'),
      decompressor_(archive_read_new(), archive_read_free) {
  const std::string_view start(stored_.data(), file_->read_at(0, stored_));
  if (start.starts_with("PAR1\x15") || start.starts_with({"ARROW1\0", 7}) ||
      start.starts_with("\xff\xff\xff\xff")) {
    converter_.emplace(PythonHelper{"grille-read-arrow", "Parquet or Arrow", "parquet"}, *file_);
    return;
  }
  archive* const reader = decompressor_.get();
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                             archive_read_support_filter_xz, archive_read_support_filter_bzip2,
                             archive_read_support_format_raw, archive_read_support_format_empty})
    support(reader);
  const auto next_block = [](archive* from, void* data, const void** block) -> la_ssize_t {
    Input& self = *static_cast<Input*>(data);
    *block = self.stored_.data();
    const ssize_t count = pread(self.file_->number(), self.stored_.data(), stored_block, self.position_);
    if (count < 0) archive_set_error(from, errno, "%s", system_cause(errno).c_str());
    self.position_ += std::max<ssize_t>(count, 0);
    return count;
  };
  archive_entry* entry = nullptr;
  if (archive_read_open(reader, this, nullptr, next_block, nullptr) != ARCHIVE_OK) refuse_damage();
  const int status = archive_read_next_header(reader, &entry);
  if (status < 0) refuse_damage();
  has_ended_ = status == ARCHIVE_EOF;
}

void Input::refuse_damage() const {
  const char* cause = archive_error_string(decompressor_.get());
  fail_in(file_->path(), "the file is damaged or cut short: {}", cause != nullptr ? cause : "it ends early");
}

size_t Input::read(std::span<char> buffer) {
  if (converter_) return converter_->read(buffer);
  const la_ssize_t count = archive_read_data(decompressor_.get(), buffer.data(), buffer.size());
  if (count < 0) refuse_damage();
  if (count == 0 && archive_filter_code(decompressor_.get(), 0) == ARCHIVE_FILTER_GZIP) check_gzip();
  return count;
}

// libarchive skips gzip's checksum, so a changed byte would become other text.
void Input::check_gzip() {
  static std::mutex one_position;  // threads may share standard input
  const std::scoped_lock lock(one_position);
  lseek(file_->number(), 0, SEEK_SET);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(dup(file_->number()), "rb"), gzclose);
  int count = 1;
  while (count > 0) count = gzread(file.get(), stored_.data(), stored_block);
  if (count < 0) fail_in(file_->path(), "the file is damaged: its checksum is wrong");
}

bool Input::fill(std::string& bytes, size_t size) {
  size_t filled = bytes.size();
  while (!has_ended_ && filled < size) {
    bytes.resize(std::min(size, filled + stored_block));
    const size_t count = read(std::span(bytes).subspan(filled));
    has_ended_ = count == 0;
    filled += count;
  }
  bytes.resize(filled);
  if (!std::exchange(has_begun_, true)) refuse_other_formats(bytes, file_->path());
  return !has_ended_;
}

std::filesystem::path uncompressed_name(const std::filesystem::path& path) {
  return is_one_of(extension_of(path), ".gz .zst .zstd .xz .bz2") ? path.parent_path() / path.stem() : path;
}

std::string fingerprint_data(const std::filesystem::path& name, bool with_extensions) {
  std::string all;
  for (const std::filesystem::path& path : shards_of(name)) {
    if (!is_standard_input(path) && is_other(quiet_status(path)))
      fail_in(path, "it would be read more than once, so it must be a file, or - for standard input");
    all += sha256_of_file(*open_seekable(path, INT64_MAX));
    if (with_extensions) all += extension_of(uncompressed_name(path));
  }
  return all;
}

}  // namespace grille::io
