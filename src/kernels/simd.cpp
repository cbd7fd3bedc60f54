#include "grille/kernels/simd.h"

#include <hwy/targets.h>

#include "kernels/extensions.h"
#include "offered/core/fail.h"
#include "offered/core/nearest.h"

namespace grille {
namespace {

using kernels::Extension;

struct Target {
  std::string name;
  int64_t of_highway;
  Extension extension = Extension::none;
};

// Read once, because choosing a target hides the others from Highway.
const std::vector<Target>& available() {
  static const std::vector<Target> targets = [] {
    std::vector<Target> all;
    const std::vector<int64_t> own = hwy::SupportedAndGeneratedTargets();
    for (const Target& extended : {Target{"AMX", own[0], Extension::amx},
                                   {"AVX3_BF16", own[0], Extension::bf16},
                                   {"AVX3_VNNI", own[0], Extension::vnni}}) {
      if (own[0] <= HWY_AVX3 && extended.extension <= kernels::best_extension()) all.push_back(extended);
    }
    for (const int64_t target : own) all.push_back({hwy::TargetName(target), target});
    return all;
  }();
  return targets;
}

const Target*& current() {
  static const Target* target = available().data();
  return target;
}

}  // namespace

Extension kernels::extension() {
  return current()->extension;
}

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const Target& target : available()) names.push_back(target.name);
  return names;
}

std::string simd_target() {
  return current()->name;
}

void use_simd_target(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target& target : available()) {
    if (names.emplace_back(target.name) == name) {
      hwy::SetSupportedTargetsForTest(target.of_highway);
      current() = &target;
      return;
    }
  }
  fail("simd: this machine cannot run '{}'. {}", name, suggest(name, names));
}

}  // namespace grille
