#include <algorithm>

#include "grille/core/limits.h"
#include "grille/core/random.h"
#include "offered/core/numbers.h"
#include "train/data/corpus.h"

namespace grille::train {

std::vector<std::string> write_synthetic(const std::string& task, int64_t length,
                                         std::optional<uint64_t> held_out_seed, CorpusWriter& corpus) {
  const bool is_bits = task == "bits";
  int64_t count = std::max<int64_t>((1 << 21) / length, 16);
  if (held_out_seed || !is_bits) count = std::min<int64_t>(count, held_out_seed ? 512 : 4096);
  if (task == "marker") count = round_up(count, length);  // each position equally often
  check_fits(8.0 * static_cast<double>(count) * static_cast<double>(length), "synthetic data of this length");
  Random random(held_out_seed ? fold_in(*held_out_seed, 4) : 1);
  std::vector<Token> tokens(length);
  std::vector<int32_t> labels(is_bits ? 0 : length);
  for (int64_t sequence = 0; sequence < count; ++sequence) {
    for (int32_t position = 0; position < length; ++position) {
      if (is_bits) {
        tokens[position] = static_cast<Token>(random.bits() >> 63);
      } else if (task == "marker") {
        tokens[position] = position == sequence % length ? 1 : 0;
        labels[position] = tokens[position] == 1 ? position : -1;
      } else {
        labels[position] = task == "parity" ? position % 2 : position;
      }
    }
    corpus.add(tokens);
    corpus.add_labels(labels);
    corpus.end_document();
  }
  std::vector<std::string> names(is_bits ? 0 : task == "parity" ? 2 : length);
  for (size_t label = 0; label < names.size(); ++label) names[label] = std::to_string(label + 1);
  return names;
}

}  // namespace grille::train
