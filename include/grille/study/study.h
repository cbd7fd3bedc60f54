#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grille/study/statistics.h"
#include "grille/train/train.h"

/// Arms compared over seeds. docs/studies.md explains a study's file.
namespace grille::study {

/// The version of a study's folder and of its results.
constexpr int64_t study_format = 1;

struct Options {
  std::filesystem::path out;
  std::vector<std::string> overrides;  // "key=value"
  std::vector<std::string> cases;      // empty for all
  /// Once it says yes, the study keeps what it has and returns.
  std::function<bool()> should_stop;
  train::Ranks* ranks = nullptr;
  /// Runs at a time: by default one for each thread if all models are small, else one.
  std::optional<int64_t> jobs;
};

struct Sample {
  std::string input;
  std::string expected;
  std::string predicted;
};

/// Numbers from 0 to 1 for each query and key.
struct Grid {
  std::string caption;
  int64_t columns = 0;
  std::vector<float> cells;
};

struct Curve {
  std::vector<double> x;
  std::vector<double> y;
  // The 95% interval of each y, if that is a mean over several seeds.
  std::vector<double> low = {};
  std::vector<double> high = {};
};

struct Cost {
  double seconds = 0;  // NaN if every run diverged
  /// As `Model::visible_pairs` counts them. Nothing if the runs were stored without that count.
  std::optional<double> pairs = 0;
};

/// One learning rate of a search.
struct Trial {
  double rate = 0;
  Summary loss;  // on the search's text, over its seeds
};

struct Metric {
  std::string name;  // "accuracy", after the names of its case and its evaluation, with slashes
  Summary summary;
  std::optional<Difference> difference;  // from the baseline
  std::string verdict;                   // on the difference, in words
  std::string flaw;                      // why the metric itself means little
  bool is_primary = true;
};

/// One arm in one case. The curves are means over the seeds, and the rest is from the first.
struct Arm {
  std::string name;
  std::string case_name;
  std::string baseline;
  std::vector<Metric> metrics;
  std::map<std::string, Curve>
      curves;  // "train_loss", "valid_loss", and those that end in "loss_by_position"
  std::vector<Grid> masks;
  std::vector<Grid> attention;
  std::vector<Sample> samples;
  std::vector<std::vector<Grid>> head_attention = {};  // for each map of `attention`, its heads
  // Of one run, as means over the seeds.
  Cost training = {};
  Cost measuring = {};
  std::vector<Trial> trials = {};  // from the lowest rate; none without a search
  std::optional<double> chosen_rate = {};
};

struct Results {
  std::string title;
  std::string about;
  std::vector<int64_t> seeds;  // none if nothing is trained
  std::vector<Arm> arms;       // case by case, in the file's order
  std::map<std::string, double> loss_lines;
  std::vector<std::string> warnings;
  std::string config;  // the file's text
  std::vector<std::string> overrides;
  std::string version;
  std::string machine;
  double seconds = 0;  // of all runs and measurements, whenever they were made
};

/// Runs what the folder does not hold yet. Returns nothing if it was stopped, and on ranks other than the
/// first.
std::optional<Results> run(const std::filesystem::path& file, const Options& options,
                           const Observer& observer = {});

}  // namespace grille::study
