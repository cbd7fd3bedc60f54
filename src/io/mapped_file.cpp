#include "offered/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "offered/core/platform.h"
#include "offered/io/descriptor.h"
#include "offered/io/message.h"

namespace grille::io {

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(path_, O_RDONLY | O_NONBLOCK);
  if (!file.is_regular()) fail_in(path_, "this is a pipe or a device, not a file");
  size_ = file.size();
  if (size_ > 0) {
    void* address = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (address == MAP_FAILED) fail_in(path_, "cannot map its {} bytes: {}", size_, system_cause(errno));
    mapping_ = std::shared_ptr<void>(address, [size = size_](void* start) { munmap(start, size); });
  }
  refuse_failed_download(path_, bytes());
  refuse_lfs_pointer(path_, bytes());
}

Tensor MappedFile::tensor(size_t offset, Shape shape, DType dtype) const {
  char* start = const_cast<char*>(bytes().data());
  if (offset % size_of(dtype) == 0) return Tensor::borrow(std::move(shape), dtype, start + offset, mapping_);
  Tensor copy = Tensor::empty(std::move(shape), dtype);
  std::memcpy(copy.bytes().data(), start + offset, copy.bytes().size());
  // Else the process would hold the model twice.
  platform::release_pages(start + offset, copy.bytes().size());
  return copy;
}

}  // namespace grille::io
