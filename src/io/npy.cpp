#include "grille/io/npy.h"

#include <algorithm>

#include "offered/io/bytes.h"
#include "offered/io/mapped_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_header_bytes = 65535;

struct Header {
  Shape shape;
  int64_t element_size = 0;
  bool big_endian = false;
  bool fortran_order = false;
  size_t end = 0;  // where the data starts
};

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view value_of(std::string_view header, const std::string& key, const fs::path& path) {
  for (const char mark : {'\'', '"'}) {
    const size_t start = header.find(mark + key + mark);
    if (start == std::string_view::npos) continue;
    const std::string_view rest = trim(header.substr(start + key.size() + 2));
    if (rest.size() > 1 && rest[0] == ':') return trim(rest.substr(1));
  }
  fail_in(path, "the header is damaged: it has no '{}'", key);
}

void parse_type(std::string_view value, Header& header, const fs::path& path) {
  if (value[0] != '\'' && value[0] != '"') fail_in(path, "a mask must be Boolean, not an array of records");
  const std::string_view type = value.substr(1, value.find(value[0], 1) - 1);  // order, kind, size: "<i8"
  if (type.size() >= 2 && type[1] == 'f') {
    fail_in(path,
            "a mask must be Boolean, with True for visible, but this array is floating-point ({}). Pass "
            "additive scores as `bias`, or save a Boolean array.",
            quote(type));
  }
  if (type.size() != 3 || !is_one_of(type.substr(0, 1), "< > | =") ||
      !is_one_of(type.substr(1), "b1 i1 i2 i4 i8 u1 u2 u4 u8")) {
    fail_in(path, "a mask must hold Booleans or the integers 0 and 1, not {}", quote(type));
  }
  header.big_endian = type[0] == '>';
  header.element_size = type[2] - '0';
}

Shape parse_shape(std::string_view value, const fs::path& path) {
  const size_t end = value.find(')');
  if (value[0] != '(' || end == std::string_view::npos) fail_in(path, "the header's shape is damaged");
  std::vector<std::string_view> extents = split(value.substr(1, end - 1), ',');
  if (trim(extents.back()).empty()) extents.pop_back();
  if (extents.size() > max_rank) fail_in(path, "the array has more than the limit of {} axes", max_rank);
  Shape shape;
  for (const std::string_view extent : extents) shape.push_back(parse_integer(trim(extent)).value_or(-1));
  return shape;
}

Header parse_header(std::string_view bytes, const fs::path& path) {
  if (bytes.starts_with("PK")) fail_in(path, "this is a zip archive. Save one array with numpy.save.");
  if (!bytes.starts_with("\x93NUMPY")) fail_in(path, "this is not a NumPy .npy file");
  if (bytes.size() < 12) fail_in(path, "the file is truncated inside its header");
  const int version = static_cast<uint8_t>(bytes[6]);
  if (version < 1 || version > 3) fail_in(path, "version {} of the .npy format is not supported", version);
  const size_t start = version == 1 ? 10 : 12;
  const size_t length = version == 1 ? load<uint16_t>(bytes.substr(8)) : load<uint32_t>(bytes.substr(8));
  if (length > max_header_bytes) fail_in(path, "the header is over the limit of {} bytes", max_header_bytes);
  if (start + length > bytes.size()) fail_in(path, "the file is truncated inside its header");

  const std::string_view text = bytes.substr(start, length);
  Header header{.end = start + length};
  parse_type(value_of(text, "descr", path), header, path);
  header.shape = parse_shape(value_of(text, "shape", path), path);
  const std::string_view order = value_of(text, "fortran_order", path);
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) fail_in(path, "the header's order is damaged");
  return header;
}

std::vector<uint8_t> to_row_major(const std::vector<uint8_t>& values, const Shape& shape) {
  Shape strides;
  int64_t stride = 1;
  for (const int64_t extent : shape) strides.push_back(std::exchange(stride, stride * extent));
  std::vector<uint8_t> ordered(values.size());
  gather(std::as_bytes(std::span(values)).data(), shape, strides, 1,
         std::as_writable_bytes(std::span(ordered)));
  return ordered;
}

}  // namespace

BoolArray read_npy_mask(const fs::path& path) {
  const MappedFile file(path);
  const Header header = parse_header(file.bytes(), path);
  const std::string_view data = file.bytes().substr(header.end);
  const std::optional<int64_t> needed = byte_count(header.shape, header.element_size);
  if (!needed) fail_in(path, "the header's shape is damaged");
  if (*needed != std::ssize(data)) {
    fail_in(path, "the file is {}: the shape {} needs {} bytes of data, but it has {}",
            *needed > std::ssize(data) ? "truncated" : "too long", to_string(header.shape), *needed,
            data.size());
  }
  const size_t size = header.element_size;
  const size_t lowest = header.big_endian ? size - 1 : 0;
  std::vector<uint8_t> values(data.size() / size);
  for (size_t index = 0; index < values.size(); ++index) {
    const std::string_view number = data.substr(index * size, size);
    values[index] = number[lowest];
    if (values[index] > 1 || std::ranges::count(number, '\0') + values[index] != std::ssize(number)) {
      fail_in(path, "a mask must hold only 0 and 1, but element {} is neither", index);
    }
  }
  return {header.shape, header.fortran_order ? to_row_major(values, header.shape) : std::move(values)};
}

std::string npy_header(int64_t rows, int64_t columns) {
  // Version 1.0, and the size of the rest, which makes 128 bytes in all.
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) +
         fmt::format(
             "{:117}\n",
             fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns));
}

}  // namespace grille::io
