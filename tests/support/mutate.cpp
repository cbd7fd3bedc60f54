#include "support/mutate.h"

#include <array>

namespace grille::testing {
namespace {

void edit_once(std::string& bytes, Random& random) {
  constexpr std::array edge_cases = {'\0', '\1', '\x7f', '\xff', '0', '9', '-', ','};
  const auto place = [&] { return random.between(0, std::ssize(bytes) - 1); };
  const int64_t at = place();
  const int64_t length = random.between(1, 8);
  switch (random.between(0, 6)) {
    case 0:
      bytes[at] ^= static_cast<char>(1 << random.between(0, 7));
      break;
    case 1:
      bytes[at] = static_cast<char>(random.bits());
      break;
    case 2:  // likelier than a random byte to keep the syntax
      bytes[at] = bytes[place()];
      break;
    case 3:
      bytes[at] = edge_cases[random.between(0, std::ssize(edge_cases) - 1)];
      break;
    case 4:
      bytes.replace(at, length, length, '\xff');
      break;
    case 5: {
      const int64_t source = place();
      bytes.insert(at, bytes.substr(source, random.between(1, 16)));
      break;
    }
    default:
      bytes.erase(at, length);
  }
}

}  // namespace

std::string mutated(std::string bytes, Random& random, int64_t edits) {
  for (; edits > 0 && !bytes.empty(); --edits) edit_once(bytes, random);
  return bytes;
}

}  // namespace grille::testing
