#pragma once

#include <unicode/ucnv.h>

#include "grille/core/observer.h"
#include "io/input/input.h"

namespace grille::io {

/// A file as valid UTF-8, with "\n" line ends and no byte-order mark. An empty `encoding` is detected.
class TextReader {
 public:
  TextReader(const std::filesystem::path& path, std::string encoding, Observer observer)
      : path_(path), encoding_(std::move(encoding)), observer_(std::move(observer)), input_(path) {}

  /// Appends some megabytes of whole lines. Returns false at the end.
  bool append_block(std::string& text);
  void append_rest(std::string& text);
  const Input& input() const { return input_; }

 private:
  void decode_more();

  std::filesystem::path path_;
  std::string encoding_;
  Observer observer_;
  Input input_;
  icu::LocalUConverterPointer converter_;
  std::string text_;  // decoded and not yet given out
  int64_t line_ = 1;  // where that starts
  bool has_more_ = true;
};

}  // namespace grille::io
