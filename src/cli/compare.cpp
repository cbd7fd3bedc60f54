#include "cli/ranks.h"
#include "cli/shared.h"
#include "grille/core/threads.h"
#include "grille/report/console.h"
#include "grille/report/study.h"

namespace grille::cli {
namespace {

struct CompareFlags {
  std::string study;
  std::string out;
  std::vector<std::string> overrides;
  std::vector<std::string> cases;
  std::string mask;
  std::optional<int64_t> threads;
  std::optional<int64_t> jobs;
  bool json = false;
};

int run(const CompareFlags& flags, const Observer& observer) {
  check_out_folder(flags.out);
  if (flags.threads) set_thread_count(*flags.threads);
  const std::unique_ptr<train::Ranks> ranks = join_ranks();
  study::Options options{flags.out, flags.overrides, flags.cases, was_told_to_stop, ranks.get(), flags.jobs};
  if (!flags.mask.empty()) options.overrides.push_back("mask=" + flags.mask);
  const bool leads = !ranks || ranks->rank() == 0;
  const std::optional<study::Results> results =
      study::run(flags.study, options, leads ? observer : Observer());
  if (!leads) return 0;
  if (!results) {
    observer.warn("the study was stopped. The same command continues it.");
    return stopped_status();
  }
  report::write_study(*results, flags.out);
  print(flags.json ? report::study_as_json(*results) + '\n'
                   : report::study_as_text(*results) + "\nThe report is " +
                         report::printable((options.out / "report.html").string()) + "\n");
  return 0;
}

}  // namespace

Command compare_command() {
  const auto flags = std::make_shared<CompareFlags>();
  return {"compare",
          "Run a study: arms compared over seeds, with intervals and a report",
          "grille compare studies/leak.toml --out runs/leak",
          {{"study", &flags->study, "A TOML file", true},
           {"--out", &flags->out,
            "The folder for its runs, results.json and report.html; a study there continues", true},
           {"--set", &flags->overrides, "Override a key, as in train.steps=50; may be repeated"},
           {"--case", &flags->cases, "Run only this case; may be repeated"},
           {"--mask", &flags->mask, "Short for --set mask=MASK"},
           threads_flag(flags->threads),
           {"--jobs", &flags->jobs,
            "Runs at a time, which share the threads (default: one for each if the models are small)"},
           json_flag(flags->json)},
          [flags](const Observer& observer) { return run(*flags, observer); }};
}

}  // namespace grille::cli
