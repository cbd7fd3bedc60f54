// libFuzzer's entry. $GRILLE_FUZZ_TARGET names the parser; scripts/fuzz runs them all.

#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const target = std::getenv("GRILLE_FUZZ_TARGET");
  grille::testing::feed(target != nullptr ? target : "", {reinterpret_cast<const char*>(data), size});
  return 0;
}
