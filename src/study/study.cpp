#include "grille/study/study.h"

#include <set>

#include "study/held_out.h"
#include "study/results.h"
#include "study/study_folder.h"
#include "train/model_setup.h"
#include "train/recipe_keys.h"

namespace grille::study {
namespace {

struct Stopped : std::exception {};

class Runner {
 public:
  Runner(const std::filesystem::path& file, const Options& options, const Observer& observer)
      : options_(options), outer_(observer), study_(read_study(file, options, observer_)) {}

  std::optional<Results> run() {
    std::vector<Job> jobs;
    // Seed by seed, so that a fault in any arm shows early.
    const std::vector<int64_t>& seeds = study_.outline.seeds;
    for (size_t turn = 0; turn < std::max<size_t>(seeds.size(), 1); ++turn) {
      for (const Variant& variant : study_.variants) {
        if (variant.trains || turn == 0) jobs.push_back(job_of(variant, turn));
      }
    }
    if (leads()) StudyFolder::check(options_.out);
    for (const Job& job : jobs) within(job, "", [&] { check(job); });
    std::optional<StudyFolder> folder;
    if (leads()) folder.emplace(options_.out);
    std::vector<std::vector<Outcome>> outcomes(study_.variants.size());
    for (const Job& job : jobs) {
      within(job, fmt::format(" ({} of {})", &job - jobs.data() + 1, jobs.size()),
             [&] { outcomes[job.variant - study_.variants.data()].push_back(carry_out(job)); });
    }
    if (!leads()) return std::nullopt;
    Results results = results_of(study_, outcomes);
    results.warnings = warnings_;
    return results;
  }

 private:
  struct Job {
    const Variant* variant;
    train::Recipe recipe;
    std::string name;
    std::filesystem::path folder;
    bool is_first;
  };

  bool leads() const { return options_.ranks == nullptr || options_.ranks->rank() == 0; }

  Job job_of(const Variant& variant, size_t turn) const {
    Job job{&variant, variant.recipe, variant.name(), {}, turn == 0};
    if (variant.trains) job.recipe.seed = study_.outline.seeds[turn];
    job.name += variant.trains ? fmt::format("/seed-{}", *job.recipe.seed) : "/untrained";
    job.folder = options_.out / "runs" / job.name;
    return job;
  }

  /// Names the job in what `action` reports and throws.
  void within(const Job& job, const std::string& count, const std::function<void()>& action) {
    label_ = job.name + count;
    try {
      action();
    } catch (const Error& error) {
      fail("{}: {}", job.variant->name(), error.what());
    }
  }

  /// All that can be refused before any time is spent.
  void check(const Job& job) {
    if (leads() && job.variant->trains) check_same_schedule(job.folder, job.recipe);
    if (!job.is_first) return;
    for (const EvalTable& table : job.variant->evaluations) {
      if (checked_.insert(table.keys.dump()).second) table.prepare(observer_);
    }
    if (job.variant->trains || job.variant->has_held_out()) const train::Setup setup(job.recipe, observer_);
  }

  Outcome carry_out(const Job& job) {
    Outcome outcome;
    const Variant& variant = *job.variant;
    const train::Recipe& recipe = job.recipe;
    if (variant.trains) {
      const bool resumes = leads() && exists(job.folder / "run.json");
      const train::Result result =
          train::run(recipe, {job.folder, resumes, options_.should_stop, options_.ranks}, observer_);
      if (!result.finished()) throw Stopped();
      outcome.seconds = result.seconds;
    }
    if (!leads()) return outcome;
    if (variant.trains) outcome.curves = read_curves(job.folder);

    const std::string source = variant.trains ? job.folder.string() : recipe.model.from.value_or("");
    const std::string tokenizer = variant.trains ? "" : recipe.data.tokenizer.value_or("");
    // A run's folder refuses another recipe by itself.
    const std::string model_key = variant.trains ? "" : stamp_of(source, true) + stamp_of(tokenizer, true);
    std::optional<LanguageModel> loaded;
    const auto model = [&] {
      return loaded ? &*loaded : &loaded.emplace(LanguageModel::load(source, tokenizer, observer_));
    };
    if (variant.trains || variant.has_held_out()) {
      const std::string key =
          variant.trains ? "" : train::given_keys(recipe).dump() + stamp_of(*recipe.data.valid, false);
      outcome.held_out = kept_or_measured(job.folder, model_key + key,
                                          [&] { return measure_held_out(*model(), recipe, stoppable_); });
    }
    for (const EvalTable& table : variant.evaluations) {
      outcome.evaluations.push_back(kept_or_measured(job.folder, model_key + key_of(table), [&] {
        return table.prepare(stoppable_)(table.needs_model() ? model() : nullptr);
      }));
    }
    return outcome;
  }

  // Files are known by their contents, so a study may move.
  static std::string key_of(const EvalTable& table) {
    nlohmann::json keys = table.keys;
    const std::filesystem::path data = table.data();
    const std::filesystem::path answers = data.parent_path() / (data.stem().string() + "-labels.lst");
    if (exists(answers)) keys["answers"] = stamp_of(answers, false);
    for (const char* key : {"data", "labels"}) {
      if (keys.contains(key) && keys[key].is_string()) keys[key] = stamp_of(keys[key], false);
    }
    return keys.dump() + data.extension().string();
  }

  void report(Progress progress) const {
    const std::string task = fmt::format("{}, {}", label_, progress.task);
    progress.task = task;
    outer_.progress(progress);
  }

  void warn(const std::string& message) {
    if (std::ranges::count(warnings_, message) > 0) return;
    outer_.warn(warnings_.emplace_back(message));
  }

  const Options& options_;
  const Observer& outer_;
  std::string label_;
  std::vector<std::string> warnings_;
  std::set<std::string> checked_;
  Observer observer_{[this](const Progress& progress) { report(progress); },
                     [this](const std::string& message) { warn(message); }};
  // Several ranks can only stop together, in training.
  Observer stoppable_{[this](const Progress& progress) {
                        if (options_.ranks == nullptr && options_.should_stop && options_.should_stop())
                          throw Stopped();
                        report(progress);
                      },
                      observer_.on_warning};
  Study study_;
};

}  // namespace

std::optional<Results> run(const std::filesystem::path& file, const Options& options,
                           const Observer& observer) {
  try {
    return Runner(file, options, observer).run();
  } catch (const Stopped&) {
    return std::nullopt;
  }
}

}  // namespace grille::study
