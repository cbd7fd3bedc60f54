#include "train/objective.h"

#include <algorithm>

#include "io/message.h"
#include "io/strings.h"

namespace grille::train {

ExampleBatch::ExampleBatch(std::span<Example> examples) {
  memories.reserve(examples.size());
  for (Example& example : examples) {
    sequences.push_back(std::move(example.sequence));
    targets.insert(targets.end(), example.targets.begin(), example.targets.end());
    if (example.remembered.empty()) continue;
    sequences.back().memory = &memories.emplace_back(Memory{std::ssize(example.remembered)});
    earlier.push_back(
        {.tokens = example.remembered, .outputs = std::vector<int64_t>(), .memory = &memories.back()});
  }
}

io::DataOptions Objective::data_options() const {
  const DataRecipe& data = recipe_.data;
  return {data.format.value_or(""), data.text_column.value_or(""), data.label_column.value_or(""),
          data.encoding.value_or("")};
}

std::unique_ptr<Objective> objective_of(const Recipe& recipe, const Observer& observer) {
  if (recipe.objective == "masked") return masked_objective(recipe, observer);
  if (recipe.objective == "permutation") return permutation_objective(recipe, observer);
  if (recipe.objective == "classify") return classify_objective(recipe, observer);
  return recipe.objective == "tag" ? tag_objective(recipe, observer) : next_token_objective(recipe, observer);
}

std::vector<std::string> label_names_from(std::vector<std::string> seen, const std::string& path) {
  if (std::ranges::all_of(
          seen, [](const std::string& label) { return io::parse_whole_number(label).has_value(); })) {
    for (std::string& label : seen) label = std::to_string(*io::parse_whole_number(label));
    std::ranges::sort(seen, {}, [](const std::string& label) { return *io::parse_integer(label); });
  } else {
    std::ranges::sort(seen);
  }
  seen.erase(std::ranges::unique(seen).begin(), seen.end());
  if (seen.size() < 2)
    io::fail_in(path, "it has {} different labels, and a head needs two or more", seen.size());
  return seen;
}

}  // namespace grille::train
