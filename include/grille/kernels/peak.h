#pragma once

namespace grille {

/// GFLOP/s of f32 multiply-adds that never leave the registers, on all threads: the ceiling for any kernel.
/// One call takes some tens of milliseconds.
double measure_fma_peak();

}  // namespace grille
