#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/mapped_file.h"

struct zip;

namespace grille::io {

/// A zip file whose entries all lie in one top folder. Names are given without that folder.
class ZipArchive {
 public:
  explicit ZipArchive(MappedFile file);

  /// The size that the entry claims to unpack to, or nothing if there is no such entry.
  std::optional<uint64_t> size(const std::string& name) const;
  /// Fills `out`, which has that size, and verifies the checksum.
  void read(const std::string& name, std::span<std::byte> out) const;

 private:
  MappedFile file_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::string folder_;
};

}  // namespace grille::io
