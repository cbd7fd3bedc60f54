#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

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

}  // namespace grille::io
