#pragma once

#include "offered/io/file_lock.h"
#include "study/measurement.h"

namespace grille::study {

/// A study's folder, held by one process. Each run has a folder under runs/, with what was measured in it.
class StudyFolder {
 public:
  /// Throws unless the folder is new, empty or a study's, and changes nothing.
  static void check(const std::filesystem::path& path);
  explicit StudyFolder(const std::filesystem::path& path);

 private:
  io::FileLock lock_;
};

/// What the run has kept under `key`, which must cover all that it depends on, or else what `measure` gives.
Measurement kept_or_measured(const std::filesystem::path& run, const std::string& key,
                             const std::function<Measurement()>& measure);

/// Changes with the contents of a file, or with the size or time of a model's files. A hub name stands for
/// itself.
std::string stamp_of(const std::string& source, bool is_model);

/// Throws if the run began with another number of steps or epochs: resumed, it would not be the recipe's run.
void check_same_schedule(const std::filesystem::path& run, const train::Recipe& recipe);

struct TrainingLog {
  std::map<std::string, Curve> curves;  // "train_loss" and "valid_loss" by step
  Cost cost;
};

TrainingLog read_log(const std::filesystem::path& run);

}  // namespace grille::study
