#pragma once

#include "grille/mask/parse.h"
#include "grille/model/language_model.h"
#include "support/tiny_model.h"

namespace grille::testing {

class WithTinyModel : public ::testing::Test {
 protected:
  /// The logits after `tokens`, from one plain pass over them alone.
  std::vector<float> next_logits(std::span<const Token> tokens, const Mask& mask) const {
    const Tensor all = tiny.model.logits(tokens, mask);
    const auto last = all.floats().last(all.extent(1));
    return {last.begin(), last.end()};
  }

  const std::vector<std::string> mask_texts = {"causal",
                                               "window(3)",
                                               "causal & (window(4) | prefix(2))",
                                               "causal & dilated(2)",
                                               "causal & chunks(5)",
                                               "causal | prefix(4)",
                                               "causal | prefix(12)",
                                               "block_causal(4)",
                                               "full",
                                               "band(2, 1)",
                                               "causal | global_tokens([9])",
                                               "per_head([causal, window(2), diagonal, full])"};
  ScratchFolder folder;
  LanguageModel tiny = LanguageModel::load(write_tiny_model(folder));
  std::vector<std::string> warnings;
  Observer observer{.on_warning = [this](const std::string& message) { warnings.push_back(message); }};
};

}  // namespace grille::testing
