#include "grille/train/train.h"

#include "cli/ranks.h"
#include "cli/shared.h"
#include "grille/core/threads.h"
#include "grille/report/training.h"
#include "offered/core/fail.h"

namespace grille::cli {
namespace {

struct TrainFlags {
  std::string recipe;
  std::string out;
  std::vector<std::string> overrides;
  std::string mask;
  std::optional<int64_t> threads;
  bool resume = false;
  bool dry_run = false;
  bool json = false;
};

int run(const TrainFlags& flags, const Observer& observer) {
  if (!flags.dry_run && flags.out.empty()) fail("train: --out is required, unless it is a --dry-run.");
  if (!flags.dry_run) check_out_folder(flags.out);
  std::vector<std::string> overrides = flags.overrides;
  if (!flags.mask.empty()) overrides.push_back("mask=" + flags.mask);
  const train::Recipe recipe = train::read_recipe(flags.recipe, overrides);
  if (flags.threads) set_thread_count(*flags.threads);
  if (flags.dry_run) {
    if (!flags.out.empty() || flags.resume)
      observer.warn("a dry run neither reads nor writes a run, so --out and --resume have no effect.");
    const train::Preview preview = train::preview(recipe, 3, observer);
    print(flags.json ? report::preview_as_json(preview) + '\n' : report::preview_as_text(preview));
    return 0;
  }
  const std::unique_ptr<train::Ranks> ranks = join_ranks();
  const bool speaks = !ranks || ranks->rank() == 0;
  const train::Result result = train::run(recipe, {flags.out, flags.resume, was_told_to_stop, ranks.get()},
                                          speaks ? observer : Observer());
  if (!speaks) return 0;  // another status would have the launcher end rank 0 while it saves
  print(flags.json ? report::training_as_json(result) + '\n' : report::training_as_text(result, flags.out));
  return result.finished() ? 0 : stopped_status();
}

}  // namespace

Command train_command() {
  const auto flags = std::make_shared<TrainFlags>();
  return {
      "train",
      "Train or fine-tune the model of a recipe; under mpirun, on several machines",
      "grille train examples/recipes/tiny.toml --out runs/tiny --set train.steps=50",
      {{"recipe", &flags->recipe, "A TOML file", true},
       {"--out", &flags->out, "A new folder for the model, its metrics and its checkpoint"},
       {"--dry-run", &flags->dry_run, "Check all, and print the first examples with their targets and masks"},
       {"--set", &flags->overrides, "Override a key, as in train.steps=50; may be repeated"},
       {"--mask", &flags->mask, "Short for --set mask=MASK"},
       {"--resume", &flags->resume, "Continue the run in --out from its checkpoint"},
       threads_flag(flags->threads),
       json_flag(flags->json)},
      [flags](const Observer& observer) { return run(*flags, observer); },
      "The keys of a recipe:\n" + train::describe_keys() + "\n"};
}

}  // namespace grille::cli
