#include "grille/kernels/simd.h"

#include <hwy/targets.h>

#include "offered/core/fail.h"
#include "offered/core/nearest.h"

namespace grille {
namespace {

// Read once, because choosing a target hides the others from Highway.
const std::vector<int64_t>& available() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const int64_t target : available()) names.emplace_back(hwy::TargetName(target));
  return names;
}

std::string simd_target() {
  return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
}

void use_simd_target(std::string_view name) {
  std::vector<std::string_view> names;
  for (const int64_t target : available()) {
    if (names.emplace_back(hwy::TargetName(target)) == name) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
  }
  fail("simd: this machine cannot run '{}'. {}", name, suggest(name, names));
}

}  // namespace grille
