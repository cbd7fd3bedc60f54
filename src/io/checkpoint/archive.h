#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "offered/io/mapped_file.h"

namespace grille::io {

/// The records of a PyTorch checkpoint: its pickle, data.pkl, and data/KEY for each storage.
class Archive {
 public:
  virtual ~Archive() = default;

  /// The size that the record claims to have, or nothing if there is no such record.
  virtual std::optional<uint64_t> size(const std::string& name) const = 0;
  /// Fills `out`, which has that size.
  virtual void read(const std::string& name, std::span<std::byte> out) const = 0;
};

/// A zip file whose entries all lie in one top folder. Names are given without that folder, and reading
/// verifies the checksum.
std::unique_ptr<Archive> open_zip_archive(const std::filesystem::path& path);

/// Whether the bytes start with the pickle of torch.save's magic number, in any protocol.
bool is_legacy_archive(std::string_view bytes);
std::unique_ptr<Archive> open_legacy_archive(const MappedFile& file);

}  // namespace grille::io
