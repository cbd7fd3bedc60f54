#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "grille/text/tokenizer.h"

namespace grille::text {

/// For each byte of a rewritten text, the character that it came from. They are kept only if they are asked
/// for.
using Origins = std::vector<ByteRange>;

/// Gives the bytes that were appended to `text` since the last call their origin.
inline void mark_origin(Origins* origins, const std::string& text, ByteRange origin) {
  if (origins != nullptr) origins->resize(text.size(), origin);
}

/// A stretch of valid UTF-8, never empty, that no token may reach out of.
struct Word {
  std::string_view text;
  bool starts_input = false;           // nothing comes before it, not even an added token
  const ByteRange* origins = nullptr;  // for each byte, in the input

  Word part(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin), starts_input && begin == 0,
            origins == nullptr ? nullptr : origins + begin};
  }
};

/// A word that is being spelled anew.
class Respelled {
 public:
  explicit Respelled(const Word& source) : source_(source) {}

  /// What was appended to `text` since the last call came from this byte of the source.
  void mark(size_t byte) {
    if (source_.origins != nullptr) mark_origin(&origins_, text, source_.origins[byte]);
  }
  Word word() const {
    return {text, source_.starts_input, source_.origins == nullptr ? nullptr : origins_.data()};
  }

  std::string text;

 private:
  const Word& source_;
  Origins origins_;
};

using WordSink = std::function<void(const Word&)>;

}  // namespace grille::text
