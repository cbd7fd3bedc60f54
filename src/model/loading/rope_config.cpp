#include <algorithm>
#include <numbers>

#include "model/blocks/positions.h"
#include "model/loading/config_options.h"

namespace grille {
namespace {

// Llama 3 slows the long waves by `factor`, keeps the short ones, and blends those between.
void scale_as_llama3(const io::KeyReader& scaling, int64_t max_length, std::vector<float>& frequencies) {
  const double factor = scaling["factor"].positive();
  const double low = scaling["low_freq_factor"].positive();
  const double high = scaling["high_freq_factor"].positive();
  if (high <= low) scaling["high_freq_factor"].refuse_value("It must be above low_freq_factor.");
  const auto trained_length =
      static_cast<double>(scaling["original_max_position_embeddings"].count(max_length));
  for (float& frequency : frequencies) {
    const double periods = trained_length * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((periods - low) / (high - low), 0.0, 1.0);
    frequency = static_cast<float>(frequency * (kept + (1 - kept) / factor));
  }
}

void refuse_partial_rope(const io::KeyReader& options) {
  if (options["partial_rotary_factor"].positive(1) != 1) options["partial_rotary_factor"].refuse_value();
}

/// From one object of parameters, which may be null. `theta` holds unless that has its own.
std::vector<float> scaled_rope(const io::KeyReader& scaling, double theta, const ModelConfig& config) {
  if (!scaling.is_given()) return rope_frequencies(theta, config.head_dim);
  refuse_partial_rope(scaling);
  std::vector<float> frequencies = rope_frequencies(scaling["rope_theta"].positive(theta), config.head_dim);
  const std::string_view type = scaling["rope_type"].text(scaling["type"].text("default"));
  if (type == "linear") {
    const auto factor = static_cast<float>(scaling["factor"].positive());
    for (float& frequency : frequencies) frequency /= factor;
  } else if (type == "llama3") {
    scale_as_llama3(scaling, config.max_length, frequencies);
  } else if (type != "default") {
    scaling[scaling["rope_type"].is_given() ? "rope_type" : "type"].refuse_value(
        "The types are default, linear and llama3.");
  }
  refuse_unread(scaling);
  return frequencies;
}

}  // namespace

// Where a config has both, transformers takes the older one.
std::vector<float> read_rope(const io::KeyReader& options, const ModelConfig& config) {
  refuse_partial_rope(options);
  options.pass_over({"rope_parameters"});
  return scaled_rope(options[options["rope_scaling"].is_given() ? "rope_scaling" : "rope_parameters"],
                     options["rope_theta"].positive(10000), config);
}

std::vector<float> rope_of_layer_type(const io::KeyReader& options, bool slides, bool takes_scaling,
                                      double theta, const ModelConfig& config) {
  const io::KeyReader all = options["rope_parameters"];
  const io::KeyReader own = all.is_given() ? all[slides ? "sliding_attention" : "full_attention"] : all;
  if (own.is_given()) theta = own["rope_theta"].positive(theta);
  return scaled_rope(takes_scaling && options["rope_scaling"].is_given() ? options["rope_scaling"] : own,
                     theta, config);
}

}  // namespace grille
