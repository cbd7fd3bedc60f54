#include "study/study_folder.h"

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "grille/io/file.h"
#include "grille/io/shards.h"
#include "offered/io/data_input.h"
#include "offered/io/digest.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "offered/train/recipe_keys.h"
#include "offered/train/run.h"

namespace grille::study {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Score, value, items, is_share, is_exponential)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Grid, caption, columns, cells)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sample, input, expected, predicted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Measurement, scores, flaw, basis, vocabulary, cut,
                                                loss_by_position, masks, attention, head_attention, samples,
                                                seconds, visible_pairs)

namespace {

constexpr const char* study_file = "study.json";

}  // namespace

void StudyFolder::check(const std::filesystem::path& path) {
  if (path.empty()) fail("compare: the name of the output folder is empty.");
  if (!exists(io::quiet_status(path))) return;
  if (!is_directory(path)) io::fail_in(path, "this is a file. Name a new folder for the study.");
  if (exists(path / study_file)) {
    const nlohmann::json stored = io::read_json(path / study_file);
    if (!stored.is_object() || stored.value("format", nlohmann::json()) != study_format)
      io::fail_in(path / study_file, "this version of grille did not write it");
    return;
  }
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (const std::string name = entry.path().filename(); !name.starts_with('.'))
      io::fail_in(path, "it holds {} but no study. Name a new or empty folder.", name);
  }
}

StudyFolder::StudyFolder(const std::filesystem::path& path)
    : lock_(io::lock_folder(path, "another process is running a study in this folder")) {
  io::write_file(path / study_file, nlohmann::json{{"format", study_format}}.dump() + '\n');
}

Measurement kept_or_measured(const std::filesystem::path& run, const std::string& key,
                             const std::function<Measurement()>& measure) {
  const std::filesystem::path file = run / "measured" / (io::sha256(key).substr(0, 24) + ".json");
  try {
    const nlohmann::json kept = exists(file) ? nlohmann::json::parse(io::read_file(file)) : nlohmann::json();
    if (kept.contains("scores")) return kept;
  } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): it can be measured again
  }
  Measurement found = measure();
  create_directories(file.parent_path());
  io::write_file(file, nlohmann::json(found).dump());
  return found;
}

std::string stamp_of(const std::string& source, bool is_model) {
  if (!is_model) return io::names_data(source) ? io::fingerprint_data(source) : source;
  if (!exists(io::quiet_status(source))) return source;
  std::set<std::filesystem::path> files{source};
  if (std::filesystem::is_directory(source)) files = {std::filesystem::directory_iterator(source), {}};
  std::string stamp;
  for (const std::filesystem::path& file : files) {
    if (is_regular_file(file))
      stamp += fmt::format("{} {} {}\n", file.filename().string(), file_size(file),
                           last_write_time(file).time_since_epoch().count());
  }
  return stamp;
}

void check_same_schedule(const std::filesystem::path& run, const train::Recipe& recipe) {
  if (!exists(run / train::run_file) || (!exists(run / train::checkpoint_file) && !exists(run / "measured")))
    return;
  const nlohmann::json then = io::read_json(run / train::run_file).value("recipe", nlohmann::json::object());
  const nlohmann::json now = train::given_keys(recipe);
  for (const char* key : {"train.steps", "train.epochs"}) {
    if (then.contains(key) && then[key] != now.value(key, nlohmann::json()))
      io::fail_in(run, "it was run with {} = {}. Delete it, or name another folder for the study.", key,
                  then[key].dump());
  }
}

TrainingLog read_log(const std::filesystem::path& run) {
  TrainingLog log;
  double tokens = 0;
  const std::filesystem::path path = run / train::metrics_file;
  const std::string lines = io::read_file(path);
  for (const std::string_view line : io::split(io::trim(lines), '\n')) {
    if (line.empty()) continue;
    const nlohmann::json row = io::parse_json(line, path);
    const bool is_valid = row.contains("valid_loss");
    Curve& curve = log.curves[is_valid ? "valid_loss" : "train_loss"];
    curve.x.push_back(row.at("step"));
    curve.y.push_back(row.at(is_valid ? "valid_loss" : "loss"));
    if (is_valid) continue;
    const double before = std::exchange(tokens, row.at("tokens"));
    log.cost.seconds += (tokens - before) / std::max(row.at("tokens_per_second").get<double>(), 1.0);
    if (!row.contains("visible_pairs")) log.cost.pairs.reset();
    if (log.cost.pairs) *log.cost.pairs += row.at("visible_pairs").get<double>();
  }
  return log;
}

}  // namespace grille::study
