#include "model/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace grille {
namespace {

// Llama 3 slows the long waves by `factor`, keeps the short ones, and blends those between.
void scale_as_llama3(ConfigReader& scaling, int64_t max_length, std::vector<float>& frequencies) {
  const double factor = scaling.number("factor");
  const double low = scaling.number("low_freq_factor");
  const double high = scaling.number("high_freq_factor");
  if (high <= low) scaling.refuse("high_freq_factor", "It must be above low_freq_factor.");
  const auto trained_length =
      static_cast<double>(scaling.count("original_max_position_embeddings", max_length));
  for (float& frequency : frequencies) {
    const double turns = trained_length * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    frequency = static_cast<float>(frequency * (kept + (1 - kept) / factor));
  }
}

void check_whole_head_turns(ConfigReader& options) {
  if (options.number("partial_rotary_factor", 1) != 1) options.refuse("partial_rotary_factor");
}

}  // namespace

std::vector<float> rope_frequencies(double theta, int64_t head_dim) {
  std::vector<float> frequencies;
  for (int64_t d = 0; d < head_dim; d += 2) {
    frequencies.push_back(
        1 / std::pow(static_cast<float>(theta), static_cast<float>(d) / static_cast<float>(head_dim)));
  }
  return frequencies;
}

std::vector<float> read_rope(ConfigReader& options, int64_t head_dim, int64_t max_length) {
  check_whole_head_turns(options);
  const double theta = options.number("rope_theta", 10000);
  // Where a config has both, transformers takes the older one.
  const bool has_new = options.has("rope_parameters");
  const bool has_old = options.has("rope_scaling");
  if (!has_new && !has_old) return rope_frequencies(theta, head_dim);

  ConfigReader scaling = options.section(has_old ? "rope_scaling" : "rope_parameters");
  check_whole_head_turns(scaling);
  std::vector<float> frequencies = rope_frequencies(scaling.number("rope_theta", theta), head_dim);
  const std::string type = scaling.text("rope_type", scaling.text("type", "default"));
  if (type == "linear") {
    const auto factor = static_cast<float>(scaling.number("factor"));
    for (float& frequency : frequencies) frequency /= factor;
  } else if (type == "llama3") {
    scale_as_llama3(scaling, max_length, frequencies);
  } else if (type != "default") {
    scaling.refuse(scaling.has("rope_type") ? "rope_type" : "type",
                   "The types are default, linear and llama3.");
  }
  scaling.finish({});
  return frequencies;
}

}  // namespace grille
