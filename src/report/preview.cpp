#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/report/console.h"
#include "grille/report/mask_drawing.h"
#include "grille/report/training.h"

namespace grille::report {
namespace {

std::vector<Mask> distinct_masks(const train::ExamplePreview& example) {
  std::vector<Mask> distinct;
  for (const Mask& mask : example.masks) {
    if (std::ranges::count(distinct, mask) == 0) distinct.push_back(mask);
  }
  return distinct;
}

}  // namespace

std::string preview_as_text(const train::Preview& preview) {
  std::string text = fmt::format("Documents: {}. Tokens: {}. Steps: {}. Targets are in ⟦ ⟧.\n",
                                 preview.documents, preview.tokens, preview.steps);
  for (size_t number = 1; const train::ExamplePreview& example : preview.examples) {
    text += fmt::format("\nexample {}: {} tokens, {} of them targets\n", number++, example.tokens.size(),
                        std::ranges::count(example.is_target, true));
    for (const auto& [part, is_target] : example.parts)
      text += is_target ? "⟦" + printable(part, true) + "⟧" : printable(part, true);
    text += '\n';
    if (!example.predicted.empty())
      text += printable(fmt::format("to predict: {}", fmt::join(example.predicted, " | "))) + '\n';
    for (const Mask& mask : distinct_masks(example))
      text += fmt::format("\nmask: {}\n{}", shortened(mask.to_string(), 100),
                          mask_as_text(picture_mask(
                              mask, {example.length, example.length, 1, mask.heads().value_or(1)}, 16)));
  }
  return text;
}

std::string preview_as_json(const train::Preview& preview) {
  using nlohmann::json;
  json all{{"documents", preview.documents},
           {"tokens", preview.tokens},
           {"steps", preview.steps},
           {"examples", json::array()}};
  for (const train::ExamplePreview& example : preview.examples) {
    json own{{"tokens", example.tokens}, {"is_target", example.is_target}, {"predicted", example.predicted}};
    for (const auto& [text, is_target] : example.parts)
      own["parts"].push_back({{"text", text}, {"is_target", is_target}});
    for (const Mask& mask : distinct_masks(example)) own["masks"].push_back(mask.to_string());
    all["examples"].push_back(std::move(own));
  }
  return all.dump();
}

}  // namespace grille::report
