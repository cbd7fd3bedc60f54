#include <zip.h>

#include "io/checkpoint/archive.h"
#include "offered/io/message.h"

namespace grille::io {
namespace {

class ZipArchive final : public Archive {
 public:
  explicit ZipArchive(std::filesystem::path path)
      : path_(std::move(path)), archive_(zip_open(path_.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!archive_) fail_in(path_, "the zip archive is truncated or damaged. Download it again.");
    if (const char* first = zip_get_name(archive_.get(), 0, ZIP_FL_ENC_RAW)) {
      const std::string_view name = first;
      folder_ = name.substr(0, name.find('/') + 1);
    }
  }

  std::optional<uint64_t> size(const std::string& name) const override {
    zip_stat_t status;
    if (zip_stat(archive_.get(), (folder_ + name).c_str(), 0, &status) != 0) return std::nullopt;
    return status.size;
  }

  void read(const std::string& name, std::span<std::byte> out) const override {
    const auto damaged = [&](const char* cause) {
      fail_in(path_, "the entry {} is damaged ({}). Download the file again.", quote(name), cause);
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

 private:
  std::filesystem::path path_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Archive> open_zip_archive(const std::filesystem::path& path) {
  return std::make_unique<ZipArchive>(path);
}

}  // namespace grille::io
