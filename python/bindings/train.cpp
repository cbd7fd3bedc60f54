#include "grille/train/train.h"

#include "bindings.h"
#include "grille/report/study.h"
#include "grille/report/training.h"

namespace grille::python {
namespace {

// Ctrl-C waits until the job asks, so that it can save before that is raised.
template <class Job>
std::string until_interrupted(std::optional<int64_t> threads, Job job) {
  std::exception_ptr interruption;
  std::string result;
  {
    const Unlocked unlocked(threads);
    std::optional<InterruptScope> deferred;
    result = job([&] {
      if (!deferred) deferred.emplace([] {});
      const nb::gil_scoped_acquire lock;
      if (PyErr_CheckSignals() != 0) interruption = std::make_exception_ptr(nb::python_error());
      return interruption != nullptr;
    });
  }
  if (interruption) std::rethrow_exception(interruption);
  return result;
}

using Texts = std::vector<std::string>;

std::string train_recipe(const std::string& path, const Texts& overrides, const std::string& out, bool resume,
                         bool show_progress, std::optional<int64_t> threads) {
  return until_interrupted(threads, [&](const std::function<bool()>& should_stop) {
    return report::training_as_json(train::run(train::read_recipe(path, overrides),
                                               {out, resume, should_stop}, python_observer(show_progress)));
  });
}

std::string compare_arms(const std::string& path, const Texts& overrides, const std::string& out,
                         const Texts& cases, std::optional<int64_t> jobs, bool show_progress,
                         std::optional<int64_t> threads) {
  return until_interrupted(threads, [&](const std::function<bool()>& should_stop) {
    const auto results =
        study::run(path, {out, overrides, cases, should_stop, nullptr, jobs}, python_observer(show_progress));
    if (results) report::write_study(*results, out);
    return results ? report::study_as_json(*results) : "";
  });
}

}  // namespace

void bind_train(nb::module_& module) {
  module.def("train", train_recipe, "recipe"_a, "overrides"_a, "out"_a, "resume"_a, "progress"_a,
             "threads"_a.none());
  module.def(
      "preview",
      [](const std::string& path, const Texts& overrides, int64_t count, std::optional<int64_t> threads) {
        const Unlocked unlocked(threads);
        return report::preview_as_json(
            train::preview(train::read_recipe(path, overrides), count, python_observer()));
      },
      "recipe"_a, "overrides"_a, "count"_a, "threads"_a.none());
  module.def("run_study", compare_arms, "study"_a, "overrides"_a, "out"_a, "cases"_a, "jobs"_a.none(),
             "progress"_a, "threads"_a.none());
}

}  // namespace grille::python
