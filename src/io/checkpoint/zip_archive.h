#pragma once

#include <filesystem>
#include <memory>

#include "io/checkpoint/archive.h"

struct zip;

namespace grille::io {

/// A zip file whose entries all lie in one top folder. Names are given without that folder, and reading
/// verifies the checksum.
class ZipArchive final : public Archive {
 public:
  explicit ZipArchive(std::filesystem::path path);

  std::optional<uint64_t> size(const std::string& name) const override;
  void read(const std::string& name, std::span<std::byte> out) const override;

 private:
  std::filesystem::path path_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::string folder_;
};

}  // namespace grille::io
