#pragma once

#include <cstdint>
#include <vector>

#include "model/config_reader.h"

namespace grille {

/// theta^(-2d / head_dim) for each pair d.
std::vector<float> rope_frequencies(double theta, int64_t head_dim);

/// The same with a config's scaling, from rope_parameters or the older rope_theta and rope_scaling.
std::vector<float> read_rope(ConfigReader& options, int64_t head_dim, int64_t max_length);

}  // namespace grille
