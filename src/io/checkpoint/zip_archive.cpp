#include "io/checkpoint/zip_archive.h"

#include <zip.h>

#include "io/message.h"

namespace grille::io {

ZipArchive::ZipArchive(MappedFile file) : file_(std::move(file)), archive_(nullptr, zip_discard) {
  zip_source_t* source = zip_source_buffer_create(file_.bytes().data(), file_.bytes().size(), 0, nullptr);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (!archive_) {
    zip_source_free(source);
    fail_in(file_.path(), "the zip archive is truncated or damaged. Download it again.");
  }
  if (const char* first = zip_get_name(archive_.get(), 0, ZIP_FL_ENC_RAW)) {
    const std::string_view name = first;
    folder_ = name.substr(0, name.find('/') + 1);
  }
}

std::optional<uint64_t> ZipArchive::size(const std::string& name) const {
  zip_stat_t status;
  if (zip_stat(archive_.get(), (folder_ + name).c_str(), 0, &status) != 0) return std::nullopt;
  return status.size;
}

void ZipArchive::read(const std::string& name, std::span<std::byte> out) const {
  const auto damaged = [&](const char* cause) {
    fail_in(file_.path(), "the entry {} is damaged ({}). Download the file again.", quote(name), cause);
  };
  zip_stat_t status;
  if (zip_stat(archive_.get(), (folder_ + name).c_str(), 0, &status) != 0) damaged("it is missing");
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      zip_fopen_index(archive_.get(), status.index, 0), zip_fclose);
  if (!entry) damaged(zip_strerror(archive_.get()));
  while (!out.empty()) {
    const zip_int64_t count = zip_fread(entry.get(), out.data(), out.size());
    if (count <= 0) damaged(count < 0 ? zip_file_strerror(entry.get()) : "it ends early");
    out = out.subspan(count);
  }
  // libzip compares the checksum on meeting the end. PyTorch writes 0 when told not to compute one.
  std::byte extra{};
  if (status.crc != 0 && zip_fread(entry.get(), &extra, 1) != 0) damaged("its checksum is wrong");
}

}  // namespace grille::io
