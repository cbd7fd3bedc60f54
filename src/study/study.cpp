#include "grille/study/study.h"

#include <chrono>
#include <cmath>
#include <set>

#include "grille/core/threads.h"
#include "offered/io/data_input.h"
#include "offered/io/message.h"
#include "offered/model/blueprint.h"
#include "offered/train/recipe_keys.h"
#include "offered/train/run.h"
#include "study/held_out.h"
#include "study/search.h"
#include "study/side_by_side.h"
#include "study/study_folder.h"

namespace grille::study {
namespace {

struct Stopped : std::exception {};

constexpr std::string_view eval_keys =
    "encoding format text_column label_column label_values labels stride bos by_position batch_size unshared "
    "length separator";

Measurement with_cost(const LanguageModel* model,
                      const std::function<Measurement(const LanguageModel*)>& measure) {
  const auto pairs = [&] { return model != nullptr ? model->model.visible_pairs() : 0; };
  const int64_t before = pairs();
  const auto start = std::chrono::steady_clock::now();
  Measurement found = measure(model);
  found.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  found.visible_pairs = pairs() - before;
  return found;
}

class Runner {
 public:
  Runner(const std::filesystem::path& file, const Options& options, const Observer& observer)
      : options_(options), outer_(observer), study_(read_study(file, options, observer_)) {}

  std::optional<Results> run() {
    if (leads()) StudyFolder::check(options_.out);
    const std::vector<Job> trials = trial_jobs();
    for (const Job& job : trials) within(job, [&] { check(job); });
    for (const Job& job : study_jobs()) within(job, [&] { check(job); });
    workers_for(1);  // refuses a wrong number before the folder is made
    std::optional<StudyFolder> folder;
    if (leads()) folder.emplace(options_.out);

    const std::vector<std::vector<Outcome>> tried = carry_out_all(trials);
    const std::vector<std::vector<Trial>> found = choose_rates(tried);
    const std::vector<Job> jobs = study_jobs();
    for (const Job& job : jobs) within(job, [&] { check_schedule(job); });
    const std::vector<std::vector<Outcome>> outcomes = carry_out_all(jobs);
    if (!leads()) return std::nullopt;

    Results results = results_of(study_, outcomes);
    results.warnings = warnings_;
    for (size_t index = 0; index < found.size(); ++index) {
      if (found[index].empty()) continue;
      results.arms[index].trials = found[index];
      results.arms[index].chosen_rate = study_.variants[index].recipe.train.lr;
      for (const Outcome& outcome : tried[index]) results.seconds += outcome.seconds();
    }
    return results;
  }

 private:
  struct Job {
    const Variant* variant;
    train::Recipe recipe;
    std::string name;
    std::filesystem::path folder;
    bool is_first;
    bool is_trial;  // of a search

    std::span<const EvalTable> evaluations() const {
      return std::span(variant->evaluations).first(is_trial ? 0 : variant->evaluations.size());
    }
  };

  bool leads() const { return options_.ranks == nullptr || options_.ranks->rank() == 0; }

  // Under a search each rate has its own folder, so one that chooses anew loses no run.
  Job job_of(const Variant& variant, const train::Recipe& recipe, bool is_first, bool is_trial) const {
    std::string name = variant.name();
    if (variant.search) name += fmt::format("/lr-{}", *recipe.train.lr);
    name += variant.trains ? fmt::format("/seed-{}", *recipe.seed) : "/untrained";
    return {&variant, recipe, name, options_.out / "runs" / name, is_first, is_trial};
  }

  /// Seed by seed, so that a fault in any arm shows early.
  std::vector<Job> study_jobs() const {
    std::vector<Job> jobs;
    const std::vector<int64_t>& seeds = study_.outline.seeds;
    for (size_t index = 0; index < std::max<size_t>(seeds.size(), 1); ++index) {
      for (const Variant& variant : study_.variants) {
        train::Recipe recipe = variant.recipe;
        if (variant.trains) recipe.seed = seeds[index];
        if (variant.trains || index == 0) jobs.push_back(job_of(variant, recipe, index == 0, false));
      }
    }
    return jobs;
  }

  std::vector<Job> trial_jobs() const {
    std::vector<Job> jobs;
    for (const Variant& variant : study_.variants) {
      if (!variant.search) continue;
      const size_t first = jobs.size();
      train::Recipe recipe = variant.search->recipe;
      for (const double rate : variant.search->rates) {
        recipe.train.lr = rate;
        for (const int64_t seed : variant.search->seeds) {
          recipe.seed = seed;
          jobs.push_back(job_of(variant, recipe, jobs.size() == first, true));
        }
      }
    }
    return jobs;
  }

  /// The outcomes of each variant.
  std::vector<std::vector<Outcome>> carry_out_all(const std::vector<Job>& jobs) const {
    const int64_t workers = workers_for(std::ssize(jobs));
    std::vector<Outcome> each(jobs.size());
    run_side_by_side(
        std::ssize(jobs), workers,
        [&](int64_t index, const Channel& channel) {
          const std::string count = workers > 1 ? "" : fmt::format(" ({} of {})", index + 1, jobs.size());
          within(jobs[index],
                 [&] { each[index] = carry_out(jobs[index], labelled(channel, jobs[index].name + count)); });
        },
        {observer_, options_.should_stop});
    std::vector<std::vector<Outcome>> outcomes(study_.variants.size());
    for (size_t index = 0; index < jobs.size(); ++index)
      outcomes[jobs[index].variant - study_.variants.data()].push_back(std::move(each[index]));
    return outcomes;
  }

  /// Puts each search's best rate into its variant's recipe.
  std::vector<std::vector<Trial>> choose_rates(std::span<const std::vector<Outcome>> tried) {
    std::vector<std::vector<Trial>> trials(tried.size());
    for (size_t index = 0; index < tried.size(); ++index) {
      Variant& variant = study_.variants[index];
      if (!variant.search) continue;
      double rate = 0;
      if (leads()) {
        trials[index] = trials_of(*variant.search, tried[index]);
        rate = best_rate(trials[index], variant.name(), observer_);
      }
      if (options_.ranks != nullptr) options_.ranks->broadcast(std::as_writable_bytes(std::span(&rate, 1)));
      if (std::isnan(rate))
        fail("{}: the search diverged at every rate. Add lower ones to search.lr.", variant.name());
      variant.recipe.train.lr = rate;
    }
    return trials;
  }

  int64_t workers_for(int64_t jobs) const {
    const int64_t most = options_.ranks != nullptr ? 1 : thread_count();
    if (options_.jobs && (*options_.jobs < 1 || *options_.jobs > most))
      fail("compare: with these threads and ranks, {} must be from 1 to {}.", option("jobs"), most);
    constexpr int64_t small = 5'000'000;
    return std::min(jobs, options_.jobs.value_or(most_parameters_ < small ? most : 1));
  }

  static Channel labelled(Channel channel, const std::string& label) {
    channel.observer.on_progress = [outer = channel.observer, label](Progress progress) {
      const std::string task = fmt::format("{}, {}", label, progress.task);
      progress.task = task;
      outer.progress(progress);
    };
    return channel;
  }

  /// Names the job in what `action` throws.
  void within(const Job& job, const std::function<void()>& action) const {
    try {
      action();
    } catch (const train::CannotResume& error) {
      fail("{}: {} Delete that run, or name another folder for the study.", job.variant->name(),
           error.what());
    } catch (const Error& error) {
      fail("{}: {}", job.variant->name(), error.message().spelled(observer_.spelling));
    }
  }

  void check_schedule(const Job& job) const {
    if (leads() && job.variant->trains) check_same_schedule(job.folder, job.recipe);
  }

  /// All that can be refused before any time is spent.
  void check(const Job& job) {
    check_schedule(job);
    if (!job.is_first) return;
    checking_ = job.variant->name() + ": ";
    std::optional<train::PreparedRun> prepared;
    if (job.variant->trains || job.variant->has_held_out())
      prepared = train::prepare_run(job.recipe, observer_);
    if (prepared && prepared->model.problem != Problem::single_label)
      fail("a study compares models that give one label or token, and not those of another model.problem.");
    std::optional<ModelConfig> planned;
    if (job.variant->trains) {
      planned = prepared->model;
    } else if (job.recipe.model.from) {
      planned = architecture_of(read_blueprint(*job.recipe.model.from, observer_)).config;
    }
    for (const EvalTable& table : job.evaluations()) table.prepare(observer_, planned ? &*planned : nullptr);
    checking_.clear();
    // Of a model that is not trained here, nothing is known.
    most_parameters_ = std::max(most_parameters_, job.variant->trains ? prepared->parameters : INT64_MAX);
  }

  /// False if it diverged.
  bool train_for(const Job& job, const Channel& channel) const try {
    const bool resumes = leads() && exists(job.folder / train::run_file);
    Observer observer = channel.observer;
    if (job.is_trial)
      observer.on_warning = {};  // the check has warned of its recipe, and it may well diverge
    const train::Result result =
        train::run(job.recipe, {job.folder, resumes, channel.should_stop, options_.ranks}, observer);
    if (!result.finished()) throw Stopped();
    return true;
  } catch (const train::Diverged& error) {
    if (!job.is_trial)
      channel.observer.warn(
          fmt::format("{} diverged: {}.{}", job.name, error.cause,
                      job.variant->search ? "" : " To try a lower train.lr, delete that arm's runs first."));
    return false;
  }

  Outcome carry_out(const Job& job, const Channel& channel) const {
    Outcome outcome;
    const Variant& variant = *job.variant;
    const train::Recipe& recipe = job.recipe;
    // A run that was measured has finished, and may since have lost its checkpoint.
    const bool has_checkpoint = exists(job.folder / train::checkpoint_file);
    const bool is_finished = options_.ranks == nullptr && exists(job.folder / "measured") && !has_checkpoint;
    // Training would let one that diverged go on at another rate, which is not the recipe's run.
    if (variant.trains && (is_finished || (has_checkpoint && leads() && train::has_diverged(job.folder))))
      train::check_same_run(job.folder, recipe, channel.observer);
    if (variant.trains && !is_finished) outcome.has_diverged = !train_for(job, channel);
    if (!leads()) return outcome;
    if (variant.trains) outcome.log = read_log(job.folder);
    if (outcome.has_diverged) return outcome;

    // Several ranks can only stop together, in training.
    Observer stoppable = channel.observer;
    stoppable.on_progress = [&](const Progress& progress) {
      if (options_.ranks == nullptr && channel.should_stop && channel.should_stop()) throw Stopped();
      channel.observer.progress(progress);
    };
    const std::string source = variant.trains ? job.folder.string() : recipe.model.from.value_or("");
    const std::string tokenizer = variant.trains ? "" : recipe.data.tokenizer.value_or("");
    // A run's folder refuses another recipe by itself.
    const std::string model_key = variant.trains ? "" : stamp_of(source, true) + stamp_of(tokenizer, true);
    std::optional<LanguageModel> loaded;
    const auto measured = [&](const std::string& key, bool needs_model, const auto& measure) {
      return kept_or_measured(job.folder, model_key + key, [&] {
        if (needs_model && !loaded) loaded.emplace(LanguageModel::load(source, tokenizer, channel.observer));
        return with_cost(needs_model ? &*loaded : nullptr, measure);
      });
    };
    if (variant.trains || variant.has_held_out()) {
      const std::string key =
          variant.trains ? "" : train::given_keys(recipe).dump() + stamp_of(*recipe.data.valid, false);
      outcome.held_out = measured(
          key, true, [&](const LanguageModel* model) { return measure_held_out(*model, recipe, stoppable); });
    }
    for (const EvalTable& table : job.evaluations()) {
      outcome.evaluations.push_back(
          measured(key_of(table), table.needs_model(),
                   [&](const LanguageModel* model) { return table.prepare(stoppable)(model); }));
    }
    return outcome;
  }

  // Files are known by their contents, so a study may move.
  static std::string key_of(const EvalTable& table) {
    nlohmann::json keys = table.keys;
    const std::filesystem::path data = table.data();
    const std::filesystem::path answers =
        data.parent_path() / (io::uncompressed_name(data).stem().string() + "-labels.lst");
    if (exists(answers)) keys["answers"] = stamp_of(answers, false);
    for (const char* key : {"data", "labels"}) {
      if (keys.contains(key) && keys[key].is_string()) keys[key] = stamp_of(keys[key], false);
    }
    return keys.dump() + data.extension().string();
  }

  void warn(const std::string& message) {
    if (warned_.insert(message).second) outer_.warn(warnings_.emplace_back(checking_ + message));
  }

  const Options& options_;
  const Observer& outer_;
  std::vector<std::string> warnings_;
  std::set<std::string> warned_;
  std::string checking_;  // the variant, to name in a warning
  int64_t most_parameters_ = 0;
  Observer observer_{outer_.on_progress, [this](const std::string& message) { warn(message); },
                     io::as_keys_of("eval", eval_keys, outer_.spelling)};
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
