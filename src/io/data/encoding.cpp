#include "io/data/encoding.h"

#include <fcntl.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <vector>

#include "grille/io/file.h"
#include "io/descriptor.h"
#include "io/message.h"
#include "io/utf8.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

int64_t line_at(std::string_view text, size_t offset, int64_t first_line) {
  return first_line + std::ranges::count(text.substr(0, offset), '\n');
}

void refuse_other_formats(std::string_view bytes, const fs::path& path) {
  for (const auto& [start, kind] : {std::pair{"PK\x03\x04"sv, "a zip archive or a workbook"},
                                    {"\xd0\xcf\x11\xe0"sv, "a workbook"},
                                    {"\x1f\x8b"sv, "compressed with gzip"},
                                    {"PAR1\x15"sv, "a Parquet file"},
                                    {"%PDF-"sv, "a PDF"},
                                    {"{\\rtf"sv, "rich text"}}) {
    if (bytes.starts_with(start))
      fail_in(path, "this is {}. Save it as CSV, JSON Lines or plain text.", kind);
  }
}

/// UTF-16 or UTF-32 where a byte-order mark or the zero bytes of Latin text show it, else null.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return "UTF-16";
  const std::string_view start = bytes.substr(0, 4096);
  size_t zeros[2] = {};
  for (size_t index = 0; index < start.size(); ++index) zeros[index % 2] += start[index] == '\0' ? 1 : 0;
  if (std::max(zeros[0], zeros[1]) * 4 <= start.size()) return nullptr;
  if (zeros[1] > 8 * zeros[0]) return "UTF-16LE";
  return zeros[0] > 8 * zeros[1] ? "UTF-16BE" : nullptr;
}

/// Whether bytes that are not UTF-8 could be Western text: other scripts take long runs of high bytes.
bool could_be_windows_1252(std::string_view bytes) {
  int run = 0;
  for (size_t index = 0; index < bytes.size(); ++index) {
    const auto byte = static_cast<uint8_t>(bytes[index]);
    if (byte == 0x81 || byte == 0x8d || byte == 0x8f || byte == 0x90 || byte == 0x9d) return false;  // unused
    if (index > 0 && bytes[index] == bytes[index - 1]) continue;
    run = byte > 0xa0 ? run + 1 : 0;
    if (run >= 4) return false;
  }
  return true;
}

std::string detect_encoding(std::string_view bytes, const fs::path& path, const Observer& observer,
                            int64_t first_line = 1) {
  if (const char* wide = wide_encoding(bytes)) return wide;
  // Invalid bytes are then reported with their line.
  if (bytes.find('\0') != std::string_view::npos) return "UTF-8";
  bool has_utf8 = false;
  size_t first_invalid = std::string_view::npos;
  for (size_t next = 0; next < bytes.size();) {
    const size_t start = next;
    const UChar32 code = next_character(bytes, next);
    has_utf8 = has_utf8 || code >= 0x80;
    if (code < 0) first_invalid = std::min(first_invalid, start);
  }
  if (first_invalid == std::string_view::npos || has_utf8 || !could_be_windows_1252(bytes)) return "UTF-8";
  observer.warn(
      about(path, "line {} is not UTF-8, so the file is read as Windows-1252. If it is not, pass --encoding.",
            line_at(bytes, first_invalid, first_line)));
  return "windows-1252";
}

std::string to_utf8(std::string_view bytes, const std::string& encoding, const fs::path& path,
                    int64_t first_line = 1) {
  UErrorCode status = U_ZERO_ERROR;
  const bool is_pythons_name = ucnv_compareNames(encoding.c_str(), "utf-8-sig") == 0;
  const icu::LocalUConverterPointer from(ucnv_open(is_pythons_name ? "UTF-8" : encoding.c_str(), &status));
  const icu::LocalUConverterPointer to(ucnv_open("UTF-8", &status));
  ucnv_setToUCallBack(from.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status) != 0) {
    fail_in(path, "--encoding {} is unknown. Try utf-8, utf-16 or windows-1252.", quote(encoding));
  }
  std::string text;
  text.reserve(bytes.size());
  std::vector<char> chunk(1 << 16);
  std::vector<UChar> pivot(1 << 12);
  UChar* pivot_read = pivot.data();
  UChar* pivot_written = pivot.data();
  const char* source = bytes.data();
  do {
    status = U_ZERO_ERROR;
    char* target = chunk.data();
    ucnv_convertEx(to.getAlias(), from.getAlias(), &target, chunk.data() + chunk.size(), &source, bytes.end(),
                   pivot.data(), &pivot_read, &pivot_written, pivot.data() + pivot.size(), /*reset=*/0,
                   /*flush=*/1, &status);
    text.append(chunk.data(), target);
  } while (status == U_BUFFER_OVERFLOW_ERROR);
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    fail_in(path, "line {} holds a NUL byte, so this is not {} text. If it is text, pass --encoding.",
            line_at(text, nul, first_line), encoding);
  }
  if (U_FAILURE(status) != 0) {
    fail_in(path, "line {} is not valid {}. Name the file's encoding with --encoding.",
            line_at(text, text.size(), first_line), encoding);
  }
  return text;
}

/// Files that were joined have a mark at each seam, and "\r\r\n" comes of translating line ends twice.
void normalize_lines(std::string& text) {
  if (text.ends_with('\x1a')) text.pop_back();  // DOS's end of file
  size_t kept = 0;
  for (std::string_view rest = text; !rest.empty();) {
    size_t length = 1;
    if ((kept == 0 || text[kept - 1] == '\n') && rest.starts_with(byte_order_mark)) {
      length = byte_order_mark.size();
    } else if (rest[0] == '\r') {
      length = rest.starts_with("\r\r\n") ? 3 : (rest.starts_with("\r\n") ? 2 : 1);
      text[kept++] = '\n';
    } else {
      text[kept++] = rest[0];
    }
    rest.remove_prefix(length);
  }
  text.resize(kept);
}

}  // namespace

std::string read_text(const fs::path& path, const std::string& encoding, const Observer& observer) {
  const std::string bytes = read_file(path);
  refuse_other_formats(bytes, path);
  std::string name = encoding.empty() ? detect_encoding(bytes, path, observer) : encoding;
  // Without a mark ICU would take plain "UTF-16" for big-endian, and misread what Windows writes.
  if (const char* wide = wide_encoding(bytes);
      wide != nullptr && ucnv_compareNames(name.c_str(), "UTF-16") == 0) {
    name = wide;
  }

  std::string text = to_utf8(bytes, name, path);
  normalize_lines(text);
  return text;
}

void for_each_block(const fs::path& path, const std::string& encoding, const Observer& observer,
                    const std::function<void(std::string_view, int64_t)>& visit) {
  constexpr size_t block_bytes = size_t{16} << 20;
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);  // fails for a pipe, which must be opened only once
  if (error || size <= block_bytes) return visit(read_text(path, encoding, observer), 1);
  Descriptor file(path, O_RDONLY);
  std::string name = encoding;
  std::string held;
  int64_t line = 1;
  for (int64_t done = 0, count = 1; count > 0;) {
    const size_t old = held.size();
    if (old >= size_t{1} << 30) fail_in(path, "line {} is longer than the limit of 1 GB", line);
    held.resize(old + block_bytes);
    count = static_cast<int64_t>(file.read(std::span(held).subspan(old)));
    held.resize(old + count);
    if (done == 0) refuse_other_formats(held, path);
    if (done == 0 && wide_encoding(held) != nullptr) return visit(read_text(path, encoding, observer), 1);
    const std::string_view bytes(held.data(), count == 0 ? held.size() : held.rfind('\n') + 1);
    // ASCII says nothing of the encoding, so the first block with more decides.
    const bool is_ascii =
        std::ranges::all_of(bytes, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; });
    if (name.empty() && !is_ascii) name = detect_encoding(bytes, path, observer, line);
    std::string text = to_utf8(bytes, name.empty() ? "UTF-8" : name, path, line);
    normalize_lines(text);
    visit(text, line);
    line += std::ranges::count(text, '\n');
    held.erase(0, bytes.size());
    if (count > 0)
      observer.progress({path.filename().native(), done += count, file.size(), Progress::Unit::bytes});
  }
}

void for_each_line(const std::filesystem::path& path, const std::string& encoding, const Observer& observer,
                   const std::function<void(const Line&)>& visit) {
  for_each_block(path, encoding, observer, [&](std::string_view text, int64_t number) {
    while (!text.empty()) {
      const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
      visit({text.substr(0, length), number++});
      text.remove_prefix(length);
    }
  });
}

}  // namespace grille::io
