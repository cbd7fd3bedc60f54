#include "study/search_keys.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "grille/io/shards.h"
#include "offered/io/key_reader.h"
#include "offered/io/message.h"
#include "offered/train/recipe_keys.h"
#include "study/study_folder.h"

namespace grille::study {

Search read_search(nlohmann::json keys, train::Settings settings) {
  for (const auto& entry : keys.items()) {
    const std::string& key = entry.key();
    const bool is_of_recipe = key != "train.lr" && (key.starts_with("data.") || key.starts_with("train."));
    if (!is_of_recipe && key != "lr" && key != "seeds")
      io::fail_in(
          settings.path,
          "there is no key {}. [search] takes lr, seeds, and dotted keys such as data.valid and train.steps.",
          io::quote("search." + key));
    settings.overridden.erase(key);
    if (settings.overridden.contains("search." + key)) settings.overridden.insert(key);
  }
  if (!keys.value("lr", nlohmann::json()).is_array() || keys["lr"].size() < 2)
    io::fail_in(settings.path, "search.lr must list two rates or more, such as [1e-3, 2e-3, 4e-3].");
  if (!keys.value("seeds", nlohmann::json()).is_array())
    io::fail_in(settings.path,
                "search.seeds must list seeds that the study does not use, such as [101, 102].");
  const nlohmann::json lists = {{"search.lr", keys["lr"]}, {"search.seeds", keys["seeds"]}};
  const io::KeyReader reader(lists, settings.path.string());
  Search search{reader["search.lr"].list<double>(), reader["search.seeds"].list<int64_t>()};
  const auto is_rate = [](double rate) { return std::isfinite(rate) && rate > 0; };
  if (!std::ranges::all_of(search.rates, is_rate))
    io::fail_in(settings.path, "each of search.lr must be above 0.");
  std::ranges::sort(search.rates);
  if (const auto twice = std::ranges::adjacent_find(search.rates); twice != search.rates.end())
    io::fail_in(settings.path, "search.lr has {} twice.", *twice);
  keys.erase("lr");
  keys.erase("seeds");
  settings.apply(keys);
  search.recipe = train::recipe_of(settings);
  if (!search.recipe.data.valid && !search.recipe.data.synthetic)
    io::fail_in(settings.path, "a search needs text to judge the rates on. Name it in search.data.valid.");
  search.recipe.train.lr = search.rates[0];
  train::check_recipe(search.recipe);
  return search;
}

void check_search_is_apart(const Study& study, const Variant& variant, const Observer& observer) {
  const Search& search = *variant.search;
  for (const int64_t seed : search.seeds) {
    if (seed < 0 || std::ranges::count(search.seeds, seed) > 1)
      fail("search.seeds must all differ, and be 0 or more.");
    if (std::ranges::count(study.outline.seeds, seed) > 0)
      fail("search.seeds has {}, which is also one of the study's seeds.", seed);
  }
  if (!search.recipe.data.valid) return;  // synthetic data is drawn anew for each seed
  std::set<std::string> stamps;
  for (const std::filesystem::path& shard : io::shards_of(*search.recipe.data.valid))
    stamps.insert(stamp_of(shard, false));
  const auto is_searched = [&](const train::Text& data) {
    return data && std::ranges::any_of(io::shards_of(*data), [&](const std::filesystem::path& shard) {
             return stamps.contains(stamp_of(shard, false));
           });
  };
  const auto check = [&](const std::string& metric, const train::Text& text) {
    if (study.is_primary(metric) && is_searched(text))
      fail(
          "the search would choose rates on the text that {} is measured on. Name other text in "
          "search.data.valid.",
          metric);
  };
  for (const std::string& metric : study.metrics) {
    if (metric != "train_loss" && metric != "loss_by_position") check(metric, variant.recipe.data.valid);
  }
  for (const EvalTable& table : variant.evaluations) {
    for (const std::string& metric : table.metrics) check(study.name_of(table, metric), table.data());
  }
  const auto is_held_out = [&](const std::string& metric) {
    return metric != "train_loss" && study.is_primary(metric);
  };
  if (train::FullRecipe(variant.recipe).train.keep == "best" &&
      std::ranges::any_of(study.metrics, is_held_out))
    observer.warn(
        "each run keeps its best model on the text that it is then measured on. Set train.keep = \"last\".");
  if (is_searched(search.recipe.data.train))
    observer.warn("the search judges its rates on text that it trains on.");
}

}  // namespace grille::study
