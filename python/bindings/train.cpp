#include "grille/train/train.h"

#include "bindings.h"
#include "grille/report/training.h"

namespace grille::python {
namespace {

// Ctrl-C waits for the end of the step, so that the run can save before it is raised.
std::string train_recipe(const std::string& path, const std::vector<std::string>& overrides,
                         const std::string& out, bool resume, bool show_progress,
                         std::optional<int64_t> threads) {
  std::exception_ptr interruption;
  train::Result result;
  {
    const Unlocked unlocked(threads);
    std::optional<InterruptScope> deferred;
    const auto should_stop = [&] {
      if (!deferred) deferred.emplace([] {});
      const nb::gil_scoped_acquire lock;
      if (PyErr_CheckSignals() != 0) interruption = std::make_exception_ptr(nb::python_error());
      return interruption != nullptr;
    };
    result = train::run(train::read_recipe(path, overrides), {out, resume, should_stop},
                        python_observer(show_progress));
  }
  if (interruption) std::rethrow_exception(interruption);
  return report::training_as_json(result);
}

}  // namespace

void bind_train(nb::module_& module) {
  module.def("train", train_recipe, "recipe"_a, "overrides"_a, "out"_a, "resume"_a, "progress"_a,
             "threads"_a.none());
}

}  // namespace grille::python
