#include "grille/mask/pack.h"

#include "bindings.h"
#include "grille/core/error.h"

namespace grille::python {
namespace {

// Sequences come, and slots go, one after another in one array: a million small ones would take longer than
// the packing.
nb::list pack_joined(const Contiguous<const int64_t>& ids, const std::vector<int64_t>& lengths,
                     std::optional<int64_t> max_tokens) {
  std::vector<std::span<const int64_t>> sequences;
  std::span<const int64_t> rest(ids.data(), ids.size());
  for (const int64_t length : lengths) {
    if (length < 0 || length > std::ssize(rest)) throw Error("pack: the lengths do not fit the ids.");
    sequences.push_back(rest.first(length));
    rest = rest.subspan(length);
  }
  std::vector<Packed> tries;
  {
    const Unlocked unlocked;
    if (max_tokens) {
      tries = pack(sequences, *max_tokens);
    } else {
      tries.push_back(pack(sequences));
    }
  }
  nb::list all;
  for (Packed& own : tries) {
    std::vector<int64_t> slots;
    for (const std::vector<int64_t>& path : own.index) slots.insert(slots.end(), path.begin(), path.end());
    all.append(nb::make_tuple(take_flat(own.ids), take_flat(own.positions), take_flat(own.parents),
                              take_flat(own.sequences), take_flat(slots)));
  }
  return all;
}

}  // namespace

void bind_pack(nb::module_& module) {
  module.def("pack", pack_joined, "ids"_a, "lengths"_a, "max_tokens"_a.none());
}

}  // namespace grille::python
