#include "study/study_file.h"

#include <algorithm>

#include "grille/io/shards.h"
#include "offered/core/nearest.h"
#include "offered/io/key_reader.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "offered/train/recipe_keys.h"
#include "study/held_out.h"
#include "study/search_keys.h"

namespace grille::study {
namespace {

using nlohmann::json;
using train::Settings;

/// Removes the keys that start with `prefix`, and returns them without it.
json take_keys(json& values, const std::string& prefix) {
  json taken = json::object();
  for (auto entry = values.begin(); entry != values.end();) {
    const bool is_under = entry.key().starts_with(prefix);
    if (is_under) taken[entry.key().substr(prefix.size())] = *entry;
    entry = is_under ? values.erase(entry) : std::next(entry);
  }
  return taken;
}

class StudyReader {
 public:
  StudyReader(const std::filesystem::path& file, const Options& options, const Observer& observer)
      : base_(file, options.overrides), options_(options), observer_(observer) {}

  Study read() {
    Study study;
    Results& outline = study.outline;
    const io::KeyReader keys(base_.values, base_.path.string());
    outline.title = keys["title"].text(base_.path.stem().native());
    outline.about = keys["about"].text("");
    outline.config = base_.text;
    outline.overrides = options_.overrides;
    const std::optional<std::string> baseline = keys["baseline"].optional<std::string>();
    data_note_ = keys["data_note"].text("");
    if (const auto folder = keys["folder"].optional<std::string>())
      base_.folder = base_.locate("folder", *folder);
    study.metrics = keys["metrics"].list<std::string>();
    study.primary = keys["primary"].list<std::string>();
    if (base_.values.contains("seeds") && !base_.values["seeds"].is_array())
      refuse("seeds must be a list, such as [1, 2, 3].");
    outline.seeds = keys["seeds"].list<int64_t>();
    const std::optional<int64_t> seed = keys["seed"].optional<int64_t>();
    for (const char* key :
         {"title", "about", "baseline", "data_note", "folder", "metrics", "primary", "seeds", "seed"})
      base_.values.erase(key);
    const json lines = take_keys(base_.values, "loss_lines.");
    for (auto line = lines.begin(); line != lines.end(); ++line) {
      if (!line->is_number()) refuse("each of loss_lines must be a number.");
      outline.loss_lines[line.key()] = *line;
    }

    const Layers arms = take_layers("arms");
    Layers cases = take_layers("cases");
    if (arms.empty())
      refuse("it has no arms. Add tables such as [arms.causal], each with the keys that it changes.");
    check_overrides(arms);
    check_overrides(cases);
    for (const std::string& name : options_.cases) check_name("case", name, cases);
    if (cases.empty()) cases.push_back({"", json::object()});
    for (const Layer& one_case : cases) {
      if (!options_.cases.empty() && std::ranges::count(options_.cases, one_case.name) == 0) continue;
      for (const Layer& arm : arms) {
        study.variants.push_back(variant_of(one_case, arm, baseline.value_or(arms[0].name)));
        check_name("arm", study.variants.back().baseline, arms);
      }
    }
    choose_seeds(outline.seeds, seed, std::ranges::any_of(study.variants, &Variant::trains));
    choose_metrics(study);
    check_primary(study);
    check_searches(study);
    return study;
  }

 private:
  /// An arm or a case.
  struct Layer {  // NOLINT(bugprone-exception-escape): the JSON library's destructor allocates
    std::string name;
    json keys;
    std::string prefix;
  };
  using Layers = std::vector<Layer>;

  [[noreturn]] void refuse(const std::string& message) const { io::fail_in(base_.path, "{}", message); }

  Layers take_layers(const std::string& kind) {
    Layers layers;
    for (const std::string& table : base_.tables) {
      if (!table.starts_with(kind + ".")) continue;
      const std::string name(io::split(table, '.')[1]);
      if (std::ranges::count(layers, name, &Layer::name) > 0) continue;
      check_plain_name(name, base_.path.string());
      const std::string prefix = fmt::format("{}.{}.", kind, name);
      layers.push_back({name, take_keys(base_.values, prefix), prefix});
      for (const char* key : {"seed", "seeds", "metrics", "primary", "folder"}) {
        if (layers.back().keys.contains(key))
          refuse(fmt::format("{}{} belongs to the whole study.", prefix, key));
      }
    }
    for (const char* key : {"seeds", "metrics", "primary", "baseline"}) {
      if (base_.values.contains(kind + "." + key))
        refuse(fmt::format("{} stands under [{}]. Move it above the first table.", key, kind));
    }
    if (const json rest = take_keys(base_.values, kind + "."); !rest.empty())
      check_name(kind.substr(0, kind.size() - 1), std::string(io::split(rest.begin().key(), '.')[0]), layers,
                 true);
    return layers;
  }

  void check_name(const std::string& kind, const std::string& name, const Layers& layers,
                  bool refuses = false) const {
    std::vector<std::string_view> names;
    for (const Layer& layer : layers) names.push_back(layer.name);
    if (refuses || std::ranges::count(names, name) == 0)
      refuse(fmt::format("there is no {} {}. {}", kind, io::quote(name),
                         names.empty() ? "The study has none." : suggest(name, names)));
  }

  void check_overrides(const Layers& layers) const {
    for (const std::string& key : base_.overridden) {
      const auto has_own = [&](const Layer& layer) { return layer.keys.contains(key); };
      const auto first = std::ranges::find_if(layers, has_own);
      if (first == layers.end()) continue;
      const std::string advice =
          fmt::format("To change {}'s own, set {}{}.", first->name, first->prefix, key);
      if (std::ranges::all_of(layers, has_own))
        io::fail_in(base_.path, "{} {} would have no effect. {}", option("overrides"), key, advice);
      observer_.warn(compose("{} {} does not apply everywhere. {}", option("overrides"), key, advice));
    }
  }

  Variant variant_of(const Layer& one_case, const Layer& arm, const std::string& baseline) const {
    Variant variant{arm.name, one_case.name};
    Settings settings = base_;
    for (const Layer* layer : {&one_case, &arm}) {
      const auto mark = [&](const std::string& target, const std::string& key) {
        settings.overridden.erase(target);
        if (base_.overridden.contains(layer->prefix + key)) settings.overridden.insert(target);
      };
      // Its keys for all evaluations take the place of those that a named one had.
      for (const auto& entry : layer->keys.items()) {
        const std::vector<std::string_view> parts = io::split(entry.key(), '.');
        if (parts.size() != 2 || parts[0] != "eval") continue;
        for (const std::string& table : settings.tables) {
          const std::string named = fmt::format("{}.{}", table, parts[1]);
          if (!table.starts_with("eval.") || !settings.values.contains(named)) continue;
          settings.values[named] = entry.value();
          mark(named, entry.key());
        }
      }
      settings.apply(layer->keys);
      for (const auto& entry : layer->keys.items()) mark(entry.key(), entry.key());
    }
    try {
      variant.baseline = io::KeyReader(settings.values, base_.path.string())["baseline"].text(baseline);
      settings.values.erase("baseline");
      const json tests = take_keys(settings.values, "eval.");
      const json search = take_keys(settings.values, "search.");
      train::Recipe& recipe = variant.recipe = train::recipe_of(
          settings,
          io::split("title about baseline metrics primary seeds folder data_note search.lr search.seeds",
                    ' '));
      json rest = settings.values;
      variant.trains = (!recipe.model.from && tests.empty()) || !take_keys(rest, "train.").empty();
      const bool has_own_rate = arm.keys.contains("train.lr") && !arm.keys.contains("search.lr");
      const bool searches = !search.empty() && variant.trains && !has_own_rate;
      if (json own = arm.keys; !searches && !take_keys(own, "search.").empty())
        refuse("its search keys have no effect, since it is not trained or has its own train.lr.");
      if (searches) {
        if (recipe.train.lr) observer_.warn("search.lr takes the place of train.lr.");
        variant.search = read_search(search, settings);
        check_exists(variant.search->recipe.data.valid.value_or("."));
        recipe.train.lr = variant.search->rates[0];
      }
      variant.evaluations = read_eval_tables(tests, settings);
      if (!variant.trains) prepare_untrained(variant);
      if (variant.trains || variant.has_held_out()) train::check_recipe(recipe);
      for (const train::Text& path : {recipe.data.train, recipe.data.valid}) check_exists(path.value_or("."));
      for (const EvalTable& table : variant.evaluations) check_exists(table.data());
    } catch (const Error& error) {
      fail("{}: {}", variant.name(), error.message());
    }
    return variant;
  }

  void check_exists(const std::string& path) const {
    if (!io::names_data(path)) io::fail_in(path, "there is no such file. {}", data_note_);
  }

  // Held-out data is cut as for training, so it gets a recipe that could be trained.
  void prepare_untrained(Variant& variant) const {
    train::Recipe& recipe = variant.recipe;
    const bool needs_model =
        variant.has_held_out() || std::ranges::any_of(variant.evaluations, &EvalTable::needs_model);
    const json given = train::given_keys(recipe);
    for (auto entry = given.begin(); entry != given.end(); ++entry) {
      const std::string& key = entry.key();
      const bool cuts_data = (key.starts_with("data.") || key.starts_with("targets.") ||
                              io::is_one_of(key, "objective allow_leak unscored")) &&
                             key != "data.train";
      if (!(needs_model && io::is_one_of(key, "model.from mask data.tokenizer")) &&
          !(recipe.data.valid && cuts_data))
        refuse(fmt::format("{} has no effect without train.steps or train.epochs.", key));
    }
    if (needs_model && !recipe.model.from) refuse("give model.from, or a recipe to train.");
    if (variant.evaluations.empty() && !variant.has_held_out())
      refuse("there is nothing to measure. Add [eval] or [train].");
    if (!variant.evaluations.empty() && recipe.mask.size() > 1)
      refuse("an evaluation takes one mask for all layers.");
    const auto has_mask = [](const EvalTable& table) { return table.keys.contains("mask"); };
    if (!recipe.mask.empty() && !variant.has_held_out() && std::ranges::all_of(variant.evaluations, has_mask))
      refuse("mask has no effect, since each evaluation has its own.");
    for (EvalTable& table : variant.evaluations) {
      if (!recipe.mask.empty() && table.needs_model()) table.keys.emplace("mask", recipe.mask[0]);
    }
    recipe.data.train = recipe.data.valid;
    recipe.train.steps = 1;
  }

  void choose_seeds(std::vector<int64_t>& seeds, std::optional<int64_t> seed, bool trains) const {
    if (!trains && (seed || !seeds.empty()))
      refuse("nothing is trained, so seeds have no effect. Leave them out.");
    if (seed && !seeds.empty() && base_.overridden.contains("seed")) refuse("set seeds, not seed.");
    if (seed && !seeds.empty()) observer_.warn("the study's seeds take the place of the recipe's seed.");
    if (trains && seeds.empty()) seeds = seed ? std::vector{*seed} : std::vector<int64_t>{1, 2, 3};
    for (const int64_t one : seeds) {
      if (one < 0 || std::ranges::count(seeds, one) > 1)
        refuse("the seeds must all differ, and be 0 or more.");
    }
  }

  void choose_metrics(Study& study) const {
    const auto applies = [](const Variant& variant) { return variant.trains || variant.has_held_out(); };
    if (study.metrics.empty() && std::ranges::all_of(study.variants, applies)) study.metrics = {"loss"};
    for (const std::string& metric : study.metrics) {
      if (std::ranges::count(study_metrics, metric) == 0)
        refuse(fmt::format("there is no metric {}. {} A task goes into [eval].", io::quote(metric),
                           suggest(metric, study_metrics)));
      if (std::ranges::count(study.metrics, metric) > 1)
        refuse(fmt::format("the metric {} is given twice.", metric));
      for (const Variant& variant : study.variants) {
        const std::string objective = *train::FullRecipe(variant.recipe).objective;
        if (metric == "train_loss" ? !variant.trains
                                   : !(variant.has_held_out() || (metric == "loss" && variant.trains)))
          refuse(fmt::format("{}: the metric {} needs {}.", variant.name(), metric,
                             metric == "train_loss" ? "[train]" : "data.valid"));
        if ((metric == "prefix_accuracy" && objective != "next_token") ||
            (metric == "loss_by_position" && objective == "classify"))
          refuse(fmt::format("{}: the metric {} does not apply to the objective {}.", variant.name(), metric,
                             objective));
      }
    }
  }

  /// What is missing from the chosen cases may be in another.
  void refuse_of_all_cases(const std::string& message) const {
    if (options_.cases.empty()) refuse(message);
    observer_.warn("in these cases, " + message);
  }

  void check_primary(const Study& study) const {
    std::vector<std::string> names = study.metrics;
    std::erase(names, "loss_by_position");
    for (const Variant& variant : study.variants) {
      for (const EvalTable& table : variant.evaluations) {
        for (const std::string& metric : table.metrics) names.push_back(study.name_of(table, metric));
      }
    }
    for (const std::string& name : study.primary) {
      if (std::ranges::count(names, name) == 0)
        refuse_of_all_cases(
            fmt::format("primary has {}, which is not among the metrics. {}", io::quote(name),
                        suggest(name, std::vector<std::string_view>(names.begin(), names.end()))));
    }
  }

  void check_searches(const Study& study) const {
    json rest = base_.values;
    const auto searches = [](const Variant& variant) { return variant.search.has_value(); };
    const auto is_search = [](const std::string& table) {
      return io::split(table, '.').back() == "search" && std::ranges::count(table, '.') != 1;
    };
    const bool is_given = !take_keys(rest, "search.").empty() || std::ranges::any_of(base_.tables, is_search);
    if (is_given && std::ranges::none_of(study.variants, searches))
      refuse_of_all_cases(
          "[search] has no effect. It needs lr, and an arm that trains without a train.lr of its own.");
    for (const Variant& variant : study.variants) {
      try {
        if (variant.search) check_search_is_apart(study, variant, observer_);
      } catch (const Error& error) {
        fail("{}: {}: {}", variant.name(), base_.path.string(), error.message());
      }
    }
  }

  Settings base_;
  const Options& options_;
  const Observer& observer_;
  std::string data_note_;
};

}  // namespace

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() ? second : first + "/" + second;
}

std::string Study::name_of(const EvalTable& table, const std::string& metric) const {
  const bool is_taken = table.name.empty() && std::ranges::count(metrics, metric) > 0;
  return joined(is_taken ? "eval" : table.name, metric);
}

bool Study::is_primary(const std::string& name) const {
  return primary.empty() || std::ranges::count(primary, name) > 0;
}

Study read_study(const std::filesystem::path& file, const Options& options, const Observer& observer) {
  return StudyReader(file, options, observer).read();
}

}  // namespace grille::study
