#include "train/objectives/objective.h"

#include "offered/io/message.h"
#include "offered/io/strings.h"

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
  return {*data.format,
          *data.text_column,
          *data.label_column,
          *data.encoding,
          true,
          data.pair_column.value_or(""),
          head.problem == Problem::multi_label};
}

std::unique_ptr<Objective> objective_of(const FullRecipe& recipe, const Observer& observer) {
  if (recipe.objective == "masked") return masked_objective(recipe, observer);
  if (recipe.objective == "permutation") return permutation_objective(recipe, observer);
  if (recipe.objective == "classify") return classify_objective(recipe, observer);
  return recipe.objective == "tag" ? tag_objective(recipe, observer) : next_token_objective(recipe, observer);
}

void SpellingWatch::see(std::string_view text) {
  const std::optional<ByteRange> found = is_done_ ? std::nullopt : tokenizer_.find_special(text);
  if (!found) return;
  is_done_ = true;
  observer_.warn(io::about(path_,
                           "it spells the special token {}, which is trained as letters. To read it as the "
                           "token, set data.special_tokens = true.",
                           io::quote(io::trim(text.substr(found->begin, found->end - found->begin)))));
}

}  // namespace grille::train
