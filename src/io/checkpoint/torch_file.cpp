#include "io/checkpoint/torch_file.h"

#include "io/checkpoint/element_type.h"
#include "offered/io/bytes.h"
#include "offered/io/message.h"

namespace grille::io {
namespace {

using Kind = PickleValue::Kind;

constexpr uint64_t max_pickle_bytes = uint64_t{64} << 20;
constexpr size_t max_name_bytes = 1024;
// Compression and strides of 0 let a small file describe any amount of memory. Real files need 1 to 3 times
// their size.
constexpr uint64_t max_growth = 8;

bool is_zip(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04");
}

std::unique_ptr<Archive> open_archive(const MappedFile& file) {
  if (is_zip(file.bytes())) return open_zip_archive(file.path());
  if (is_legacy_archive(file.bytes())) return open_legacy_archive(file);
  fail_in(file.path(), "this is not a PyTorch checkpoint");
}

bool is_count(const PickleValue* value) {
  return value->kind == Kind::integer && value->integer >= 0;
}

std::optional<Shape> counts_in(const PickleValue& tuple) {
  if (tuple.kind != Kind::sequence || tuple.items.size() > max_rank) return std::nullopt;
  Shape counts;
  for (const PickleValue* item : tuple.items) {
    if (!is_count(item)) return std::nullopt;
    counts.push_back(item->integer);
  }
  return counts;
}

bool is_row_major(const Shape& shape, const Shape& strides) {
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

/// Whether every element of a tensor that has some lies among the first `available`.
bool fits(const Shape& shape, const Shape& strides, int64_t available) {
  int64_t room = available - 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] > room / (shape[axis] - 1)) return false;
    room -= (shape[axis] - 1) * strides[axis];
  }
  return room >= 0;
}

}  // namespace

/// A tensor as a window on a storage. Offsets and strides count elements.
struct TorchFile::View {
  std::string_view name;
  const ElementType* type = nullptr;
  std::string record;
  std::optional<int64_t> storage_bytes;
  int64_t offset = 0;
  Shape shape;
  Shape strides;
};

bool is_torch_file(std::string_view bytes) {
  return is_zip(bytes) || is_legacy_archive(bytes);
}

TorchFile::TorchFile(const MappedFile& file)
    : path_(file.path()),
      budget_(2 * max_pickle_bytes + max_growth * file.bytes().size()),
      archive_(open_archive(file)),
      pickled_(read_record("data.pkl")),
      pickle_(pickled_, path_) {
  if (archive_->size("byteorder") && read_record("byteorder") != "little") {
    fail_in(path_, "checkpoints from big-endian machines are not supported");
  }
}

std::string TorchFile::read_record(const std::string& name) {
  if (archive_->size("constants.pkl")) fail_in(path_, "TorchScript is not supported. Save a state_dict().");
  const std::optional<uint64_t> size = archive_->size(name);
  if (!size) fail_in(path_, "this zip archive is not a PyTorch checkpoint: it has no {}", name);
  if (*size > max_pickle_bytes) fail_in(path_, "{} is over the limit of {} bytes", name, max_pickle_bytes);
  std::string bytes(*size, '\0');
  archive_->read(name, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void TorchFile::spend(uint64_t bytes) {
  if (bytes > budget_)
    fail_in(path_, "its tensors would take over {} times the size of the file", max_growth);
  budget_ -= bytes;
}

TorchFile::View TorchFile::parse_view(const PickleValue& tensor, std::string_view name) const {
  const auto require = [&](bool condition) {
    if (!condition) fail_in(path_, "the record of the tensor {} is damaged", quote(name));
  };
  // (storage, offset, shape, strides, [requires_grad, hooks from version 2], [dtype in 3], [flags])
  const std::vector<const PickleValue*>& arguments = tensor.items[0]->items;
  const bool has_dtype = tensor.text.ends_with("v3");
  const size_t fixed = has_dtype ? 7 : tensor.text.ends_with("v2") ? 6 : 4;
  require(arguments.size() >= fixed && arguments[0]->kind == Kind::storage && is_count(arguments[1]));
  if (arguments.size() > fixed && !arguments[fixed]->items.empty()) {
    fail_in(path_, "the tensor {} is a negated or conjugated view. Save a clone() of it.", quote(name));
  }
  // ("storage", class, key, device, length, [a part of it in the legacy format])
  const std::vector<const PickleValue*>& id = arguments[0]->items[0]->items;
  require((id.size() == 5 || id.size() == 6) && id[2]->kind == Kind::string &&
          id[2]->text.size() <= max_name_bytes && is_count(id[4]));
  int64_t offset = arguments[1]->integer;
  if (id.size() == 6 && id[5]->kind != Kind::none) {
    const std::vector<const PickleValue*>& part = id[5]->items;  // (key, offset, length), until PyTorch 0.4
    require(part.size() == 3 && is_count(part[1]) && part[1]->integer <= INT64_MAX - offset);
    offset += part[1]->integer;
  }

  const ElementType* type = has_dtype ? find_type(&ElementType::name, arguments[6]->text)
                                      : find_type(&ElementType::storage, id[1]->text);
  const std::optional<Shape> shape = counts_in(*arguments[2]);
  const std::optional<Shape> strides = counts_in(*arguments[3]);
  require(type != nullptr && shape && strides && shape->size() == strides->size() &&
          byte_count(*shape, type->size));
  return {.name = name,
          .type = type,
          .record = "data/" + std::string(id[2]->text),
          .storage_bytes = byte_count({id[4]->integer}, has_dtype ? 1 : type->size),
          .offset = offset,
          .shape = *shape,
          .strides = *strides};
}

const Tensor& TorchFile::storage_of(const View& view) {
  const std::optional<uint64_t> size = archive_->size(view.record);
  if (!size || !view.storage_bytes || !std::cmp_equal(*size, *view.storage_bytes) ||
      *view.storage_bytes % view.type->size != 0) {
    fail_in(path_, "the data of the tensor {} is missing or has the wrong size", quote(view.name));
  }
  Tensor& storage = storages_[view.record];
  if (!storage.defined()) {
    spend(*size);
    storage = Tensor::empty({*view.storage_bytes / view.type->size}, *view.type->dtype);
    archive_->read(view.record, storage.bytes());
  }
  if (storage.dtype() != view.type->dtype) {
    fail_in(path_, "the tensor {} shares its data with one of another type", quote(view.name));
  }
  return storage;
}

Tensor TorchFile::read_tensor(const View& view) {
  const DType dtype = *view.type->dtype;
  const int64_t count = element_count(view.shape);
  if (count == 0) return Tensor::empty(view.shape, dtype);
  const Tensor& storage = storage_of(view);
  if (view.offset >= storage.size() || !fits(view.shape, view.strides, storage.size() - view.offset)) {
    fail_in(path_, "the tensor {} reaches past the end of its data", quote(view.name));
  }
  const std::byte* first = storage.bytes().data() + view.offset * view.type->size;
  if (is_row_major(view.shape, view.strides)) {
    return Tensor::borrow(view.shape, dtype, first, std::make_shared<Tensor>(storage));
  }
  spend(count * view.type->size);
  Tensor copy = Tensor::empty(view.shape, dtype);
  gather(first, view.shape, view.strides, view.type->size, copy.bytes());
  return copy;
}

Weights TorchFile::read_state(const PickleValue& state) {
  if (state.kind != Kind::dictionary) fail_in(path_, "expected a state dict of names and tensors");
  Weights weights;
  for (size_t index = 0; index < state.items.size(); index += 2) {
    const PickleValue& key = *state.items[index];
    const PickleValue& value = *state.items[index + 1];
    if (key.kind != Kind::string || key.text.size() > max_name_bytes || value.kind != Kind::tensor) {
      fail_in(path_, "expected a state dict of names and tensors, but found the entry {}", quote(key.text));
    }
    const std::string name(key.text);
    if (weights.tensors.contains(name) || weights.unsupported.contains(name)) {
      fail_in(path_, "the tensor {} appears twice", quote(name));
    }
    const View view = parse_view(value, name);
    if (view.type->dtype) {
      weights.tensors[name] = read_tensor(view);
    } else {
      weights.unsupported[name] = view.type->name;
    }
  }
  return weights;
}

Weights read_torch_state(const std::filesystem::path& path) {
  TorchFile file{MappedFile(path)};
  return file.read_state(file.root());
}

}  // namespace grille::io
