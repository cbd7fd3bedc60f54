#include "offered/io/weight_files.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/io/file.h"
#include "io/checkpoint/element_type.h"
#include "offered/io/bytes.h"
#include "offered/io/json_file.h"
#include "offered/io/mapped_file.h"
#include "offered/io/message.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t max_safetensors_header = 100'000'000;  // the format's own limit

struct Entry {
  std::string name;
  const ElementType* type = nullptr;
  Shape shape;
  int64_t begin = 0;
  int64_t end = 0;
};

std::string_view header_of(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  if (bytes.size() < 10) fail_in(file.path(), "the file is truncated inside its header");
  if (bytes[8] != '{') fail_in(file.path(), "this is not a safetensors file");
  const auto length = load<uint64_t>(bytes);
  if (length > max_safetensors_header) {
    fail_in(file.path(), "the header claims {} bytes, over the limit of {}", length, max_safetensors_header);
  }
  if (length > bytes.size() - 8) fail_in(file.path(), "the file is truncated inside its header");
  return bytes.substr(8, length);
}

Entry parse_entry(const std::string& name, const nlohmann::json& value, const fs::path& path) {
  const auto damaged = [&](const char* key) {
    fail_in(path, "the header has no valid {} for the tensor {}", key, quote(name));
  };
  const auto counts = [&](const char* key) {
    const auto list = value.find(key);
    if (list == value.end() || !list->is_array() || list->size() > max_rank) damaged(key);
    Shape numbers;
    for (const nlohmann::json& number : *list) {
      if (!number.is_number_unsigned() || number.get<int64_t>() < 0) damaged(key);
      numbers.push_back(number.get<int64_t>());
    }
    return numbers;
  };
  const auto type = value.find("dtype");
  if (type == value.end() || !type->is_string()) damaged("dtype");
  const auto& spelling = type->get_ref<const std::string&>();
  const Shape offsets = counts("data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) damaged("data_offsets");

  Entry entry{name, find_type(&ElementType::safetensors, spelling), counts("shape"), offsets[0], offsets[1]};
  if (entry.type == nullptr)
    fail_in(path, "the tensor {} has the unknown type {}", quote(name), quote(spelling));
  if (byte_count(entry.shape, entry.type->size) != entry.end - entry.begin) {
    fail_in(path, "the tensor {} has {} bytes, which does not fit {} {}", quote(name),
            entry.end - entry.begin, entry.type->name, to_string(entry.shape));
  }
  return entry;
}

void check_coverage(std::vector<Entry>& entries, int64_t data_bytes, const fs::path& path) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      fail_in(path, "the header is damaged: the tensor {} {}", quote(entry.name),
              entry.begin < covered ? "overlaps another" : "follows a gap");
    }
    covered = entry.end;
  }
  if (covered != data_bytes) {
    fail_in(path, "the file is {}: its tensors need {} bytes, but it has {}. Download it again.",
            covered > data_bytes ? "truncated" : "too long", covered, data_bytes);
  }
}

}  // namespace

Weights read_safetensors(const fs::path& path) {
  const MappedFile file(path);
  const std::string_view text = header_of(file);
  const nlohmann::json header = parse_json(text, path, RepeatedKeys::refuse);
  std::vector<Entry> entries;
  for (auto item = header.begin(); item != header.end(); ++item) {
    if (item.key() != "__metadata__") entries.push_back(parse_entry(item.key(), *item, path));
  }
  const size_t start = 8 + text.size();
  check_coverage(entries, static_cast<int64_t>(file.bytes().size() - start), path);

  Weights weights;
  for (const Entry& entry : entries) {
    if (entry.type->dtype) {
      weights.tensors[entry.name] = file.tensor(start + entry.begin, entry.shape, *entry.type->dtype);
    } else {
      weights.unsupported[entry.name] = entry.type->name;
    }
  }
  return weights;
}

void write_safetensors(const fs::path& path, const TensorMap& tensors, const std::string& note) {
  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};
  if (!note.empty()) header["__metadata__"]["grille"] = note;
  std::vector<std::string_view> pieces(1);
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t size = tensor.bytes().size();
    const std::string_view type =
        std::ranges::find(element_types, std::optional(tensor.dtype()), &ElementType::dtype)->safetensors;
    header[name] = {{"dtype", type}, {"shape", tensor.shape()}, {"data_offsets", {offset, offset + size}}};
    pieces.emplace_back(reinterpret_cast<const char*>(tensor.bytes().data()), size);
    offset += size;
  }
  std::string text = header.dump();
  text.append((8 - text.size() % 8) % 8, ' ');  // so that the data is aligned
  const uint64_t length = text.size();
  text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  pieces[0] = text;
  write_file(path, pieces);
}

std::string read_safetensors_note(const fs::path& path) {
  const MappedFile file(path);
  nlohmann::json header = parse_json(header_of(file), path);
  nlohmann::json& metadata = header["__metadata__"];
  return metadata.is_object() && metadata["grille"].is_string() ? metadata["grille"].get<std::string>() : "";
}

}  // namespace grille::io
