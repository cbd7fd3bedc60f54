#pragma once

namespace grille {

enum class Activation { silu, gelu, gelu_tanh, relu, tanh };

}  // namespace grille
