#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "io/checkpoint/archive.h"
#include "io/checkpoint/pickle.h"
#include "offered/io/mapped_file.h"
#include "offered/io/weight_files.h"

namespace grille::io {

/// Whether the bytes start as torch.save's do, in its zip or its legacy format.
bool is_torch_file(std::string_view bytes);

/// What torch.save wrote. Only the tensors that are asked for are read, so optimiser state costs nothing.
class TorchFile {
 public:
  explicit TorchFile(const MappedFile& file);

  const PickleValue& root() const { return pickle_.root(); }
  /// The tensors of a dictionary in this file. Those that share a storage there share memory here.
  Weights read_state(const PickleValue& state);

 private:
  struct View;

  std::string read_record(const std::string& name);
  View parse_view(const PickleValue& tensor, std::string_view name) const;
  const Tensor& storage_of(const View& view);
  Tensor read_tensor(const View& view);
  void spend(uint64_t bytes);

  std::filesystem::path path_;
  uint64_t budget_;  // bytes that may still be allocated
  std::unique_ptr<Archive> archive_;
  std::string pickled_;
  Pickle pickle_;
  std::map<std::string, Tensor> storages_;
};

}  // namespace grille::io
