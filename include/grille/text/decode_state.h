#pragma once

#include <cstdint>

namespace grille::text {

/// All that decoding remembers of the tokens so far.
struct DecodeState {
  bool has_tokens = false;
  bool has_text = false;
  int64_t stripped = 0;     // characters dropped from the start of the text
  bool owes_space = false;  // the last piece ended a word
};

}  // namespace grille::text
