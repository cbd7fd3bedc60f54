#pragma once

#include <functional>
#include <string_view>

namespace grille::text {

/// A stretch of valid UTF-8, never empty, that no token may reach out of.
struct Word {
  std::string_view text;
  bool starts_input = false;  // nothing comes before it, not even an added token
};

using WordSink = std::function<void(const Word&)>;

}  // namespace grille::text
