#include "io/data/encoding.h"

#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <algorithm>

#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

constexpr int64_t block_bytes = 4 << 20;

// Of the Latin code pages, which ICU cannot tell apart in a short file, only the commonest is a candidate.
constexpr std::string_view detected_encodings =
    "UTF-16LE UTF-16BE UTF-32LE UTF-32BE ISO-8859-1 windows-1252 windows-1251 Shift_JIS EUC-JP GB18030 Big5 "
    "EUC-KR";

/// ICU's choice among `candidates` and whether it is sure, or else `otherwise`.
std::pair<std::string, bool> detect(std::string_view bytes, std::string_view candidates,
                                    const std::string& otherwise) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), static_cast<int32_t>(bytes.size()), &status);
  int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, count)) {
    const std::string name = ucsdet_getName(match, &status);
    const int32_t confidence = ucsdet_getConfidence(match, &status);
    if (confidence >= 30 && is_one_of(name, candidates))
      return {name == "ISO-8859-1" ? "windows-1252" : name, confidence == 100 && name.starts_with("UTF")};
  }
  return {otherwise, false};
}

/// Files that were joined have a mark at each seam, and "\r\r\n" comes of translating line ends twice.
void append_lines(std::string_view from, std::string& text) {
  while (!from.empty()) {
    if (from.starts_with("\xef\xbb\xbf")) from.remove_prefix(3);
    const auto end = std::ranges::find_if(from, [](char byte) { return byte == '\r' || byte == '\n'; });
    text.append(from.begin(), end).append(end == from.end() ? "" : "\n");
    from = {end, from.end()};
    from.remove_prefix(from.starts_with("\r\r\n") ? 3 : from.starts_with("\r\n") ? 2 : from.empty() ? 0 : 1);
  }
}

}  // namespace

// ASCII says nothing of the encoding, so the first other character decides whether it is UTF-8.
void TextReader::decode_more() {
  std::string bytes;
  has_more_ = input_.fill(bytes, block_bytes);
  if (input_.size() > 4 * block_bytes && !input_.is_converted())
    observer_.progress({path_.filename().native(), input_.position(), input_.size(), Progress::Unit::bytes});
  UErrorCode status = U_ZERO_ERROR;
  bool is_sure = true;
  if (encoding_.empty()) {
    size_t other = std::ranges::find_if(bytes, [](int8_t byte) { return byte <= 0; }) - bytes.begin();
    if (other == bytes.size()) return void(text_ += bytes);
    has_more_ = input_.fill(bytes, other + 8);
    encoding_ = "UTF-8";
    if (next_checked_character(bytes, other) <= 0)
      std::tie(encoding_, is_sure) = detect(bytes, detected_encodings, "windows-1252");
  } else if (const char* name = ucnv_getAlias(encoding_.c_str(), 0, &status);
             name != nullptr && is_one_of(name, "UTF-16 UTF-32")) {
    std::tie(encoding_, is_sure) = detect(bytes, fmt::format("{0}LE {0}BE", name), fmt::format("{}LE", name));
  }
  status = U_ZERO_ERROR;
  if (ucnv_compareNames(encoding_.c_str(), "utf-8-sig") == 0) encoding_ = "UTF-8";  // Python's name
  if (converter_.isNull() != 0) converter_.adoptInstead(ucnv_open(encoding_.c_str(), &status));
  ucnv_setToUCallBack(converter_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status) != 0)
    fail_in(path_, "{} {} is unknown. Try utf-8, utf-16 or windows-1252.", option("encoding"),
            quote(encoding_));

  std::u16string units(2 * bytes.size() + 16, 0);
  UChar* end = units.data();
  const char* next = bytes.data();
  ucnv_toUnicode(converter_.getAlias(), &end, end + units.size(), &next, next + bytes.size(), nullptr,
                 has_more_ ? 0 : 1, &status);
  const size_t old = text_.size();
  icu::UnicodeString(0, units.data(), static_cast<int32_t>(end - units.data())).toUTF8String(text_);
  if (const size_t nul = text_.find('\0', old); nul != std::string::npos || U_FAILURE(status) != 0)
    fail_in(path_, "line {} {}. If it is text, name its encoding with {}.",
            line_ + std::ranges::count(std::string_view(text_).substr(0, nul), '\n'),
            nul == std::string::npos ? "is not valid " + encoding_ : "holds a NUL byte", option("encoding"));
  if (!is_sure)
    observer_.warn(
        about(path_, "it is read as {}. If that is wrong, pass {}.", encoding_, option("encoding")));
}

std::string read_text(const std::filesystem::path& path, const Observer& observer) {
  std::string text;
  TextReader(path, {}, observer).append_rest(text);
  return text;
}

bool TextReader::append_block(std::string& text) {
  for (size_t old = text_.size(); has_more_ && text_.find('\n', old) == std::string::npos; decode_more()) {
    old = text_.size();
    if (old > max_data_bytes) fail_in(path_, "line {} is longer than the limit of 1 GiB", line_);
  }
  if (!has_more_ && text_.ends_with('\x1a')) text_.pop_back();  // DOS's end of file
  const std::string_view whole(text_.data(), has_more_ ? text_.rfind('\n') + 1 : text_.size());
  append_lines(whole, text);
  line_ += std::ranges::count(whole, '\n');
  text_.erase(0, whole.size());
  return !whole.empty();
}

void TextReader::append_rest(std::string& text) {
  do {
    if (std::max(input_.size(), std::ssize(text)) > max_data_bytes)
      fail_in(path_, "the file is larger than the limit of {} bytes", max_data_bytes);
  } while (append_block(text));
}

}  // namespace grille::io
