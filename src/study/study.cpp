#include "grille/study/study.h"

#include <set>

#include "grille/core/threads.h"
#include "offered/io/data_input.h"
#include "offered/io/message.h"
#include "offered/model/blueprint.h"
#include "offered/train/recipe_keys.h"
#include "offered/train/run.h"
#include "study/held_out.h"
#include "study/results.h"
#include "study/side_by_side.h"
#include "study/study_folder.h"

namespace grille::study {
namespace {

struct Stopped : std::exception {};

constexpr std::string_view eval_keys =
    "encoding format text_column label_column label_values labels stride bos by_position batch_size unshared "
    "length separator";

class Runner {
 public:
  Runner(const std::filesystem::path& file, const Options& options, const Observer& observer)
      : options_(options), outer_(observer), study_(read_study(file, options, observer_)) {}

  std::optional<Results> run() {
    std::vector<Job> jobs;
    // Seed by seed, so that a fault in any arm shows early.
    const std::vector<int64_t>& seeds = study_.outline.seeds;
    for (size_t seed_index = 0; seed_index < std::max<size_t>(seeds.size(), 1); ++seed_index) {
      for (const Variant& variant : study_.variants) {
        if (variant.trains || seed_index == 0) jobs.push_back(job_of(variant, seed_index));
      }
    }
    if (leads()) StudyFolder::check(options_.out);
    for (const Job& job : jobs) within(job, [&] { check(job); });
    const int64_t workers = workers_for(std::ssize(jobs));
    std::optional<StudyFolder> folder;
    if (leads()) folder.emplace(options_.out);
    std::vector<Outcome> each(jobs.size());
    run_side_by_side(
        std::ssize(jobs), workers,
        [&](int64_t index, const Channel& channel) {
          const std::string count = workers > 1 ? "" : fmt::format(" ({} of {})", index + 1, jobs.size());
          within(jobs[index],
                 [&] { each[index] = carry_out(jobs[index], labelled(channel, jobs[index].name + count)); });
        },
        {observer_, options_.should_stop});
    if (!leads()) return std::nullopt;
    std::vector<std::vector<Outcome>> outcomes(study_.variants.size());
    for (size_t index = 0; index < jobs.size(); ++index)
      outcomes[jobs[index].variant - study_.variants.data()].push_back(std::move(each[index]));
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

  Job job_of(const Variant& variant, size_t seed_index) const {
    Job job{&variant, variant.recipe, variant.name(), {}, seed_index == 0};
    if (variant.trains) job.recipe.seed = study_.outline.seeds[seed_index];
    job.name += variant.trains ? fmt::format("/seed-{}", *job.recipe.seed) : "/untrained";
    job.folder = options_.out / "runs" / job.name;
    return job;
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

  /// All that can be refused before any time is spent.
  void check(const Job& job) {
    if (leads() && job.variant->trains) check_same_schedule(job.folder, job.recipe);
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
    for (const EvalTable& table : job.variant->evaluations)
      table.prepare(observer_, planned ? &*planned : nullptr);
    checking_.clear();
    // Of a model that is not trained here, nothing is known.
    most_parameters_ = std::max(most_parameters_, job.variant->trains ? prepared->parameters : INT64_MAX);
  }

  Outcome train_for(const Job& job, const Channel& channel) const try {
    const bool resumes = leads() && exists(job.folder / train::run_file);
    const train::Result result =
        train::run(job.recipe, {job.folder, resumes, channel.should_stop, options_.ranks}, channel.observer);
    if (!result.finished()) throw Stopped();
    return {.seconds = result.seconds};
  } catch (const train::Diverged& error) {
    channel.observer.warn(fmt::format(
        "{} diverged: {}. To try a lower train.lr, delete that arm's runs first.", job.name, error.cause));
    return {.has_diverged = true};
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
    if (variant.trains && !is_finished) outcome = train_for(job, channel);
    if (!leads()) return outcome;
    if (variant.trains) outcome.curves = read_curves(job.folder);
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
    const auto model = [&] {
      return loaded ? &*loaded : &loaded.emplace(LanguageModel::load(source, tokenizer, channel.observer));
    };
    if (variant.trains || variant.has_held_out()) {
      const std::string key =
          variant.trains ? "" : train::given_keys(recipe).dump() + stamp_of(*recipe.data.valid, false);
      outcome.held_out = kept_or_measured(job.folder, model_key + key,
                                          [&] { return measure_held_out(*model(), recipe, stoppable); });
    }
    for (const EvalTable& table : variant.evaluations) {
      outcome.evaluations.push_back(kept_or_measured(job.folder, model_key + key_of(table), [&] {
        return table.prepare(stoppable)(table.needs_model() ? model() : nullptr);
      }));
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
