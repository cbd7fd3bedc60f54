#pragma once

#include <map>
#include <string_view>

#include "io/checkpoint/archive.h"
#include "offered/io/mapped_file.h"

namespace grille::io {

/// Whether the bytes start with the pickle of torch.save's magic number, in any protocol.
bool is_legacy_archive(std::string_view bytes);

/// torch.save's format before PyTorch 1.6, with its parts named as in the zip format. It is five pickles (a
/// magic number, a version, notes on the machine, the object, and the keys of its storages) and then each
/// storage: a count of elements, and the elements, little-endian on every machine. There are no checksums.
class LegacyArchive final : public Archive {
 public:
  explicit LegacyArchive(MappedFile file);

  std::optional<uint64_t> size(const std::string& name) const override;
  void read(const std::string& name, std::span<std::byte> out) const override;

 private:
  MappedFile file_;
  std::map<std::string, std::string_view> records_;
};

}  // namespace grille::io
