#include "grille/io/file.h"
#include "grille/report/study.h"
#include "report/or_null.h"

namespace grille::report {
namespace {

nlohmann::json mean_as_json(double mean, const study::Interval& interval) {
  return {{"mean", mean},
          {"low", interval ? nlohmann::json(interval->first) : nlohmann::json()},
          {"high", interval ? nlohmann::json(interval->second) : nlohmann::json()}};
}

nlohmann::json metric_as_json(const study::Arm& arm, const study::Metric& metric) {
  nlohmann::json object = mean_as_json(metric.summary.mean, metric.summary.interval);
  object.update({{"values", metric.summary.values},
                 {"items", metric.summary.items},
                 {"verdict", metric.verdict},
                 {"flaw", metric.flaw},
                 {"primary", metric.is_primary},
                 {"difference", nullptr}});
  if (const auto& difference = metric.difference) {
    object["difference"] = mean_as_json(difference->mean, difference->interval);
    object["difference"].update({{"baseline", arm.baseline},
                                 {"p", or_null(difference->p)},
                                 {"holm_p", or_null(difference->holm_p)},
                                 {"test", difference->test},
                                 {"mcnemar", difference->mcnemar}});
  }
  return object;
}

}  // namespace

std::string study_as_json(const study::Results& results) {
  nlohmann::json object = {
      {"format", study::study_format}, {"title", results.title},     {"seeds", results.seeds},
      {"warnings", results.warnings},  {"config", results.config},   {"overrides", results.overrides},
      {"version", results.version},    {"machine", results.machine}, {"seconds", results.seconds}};
  for (const char* key : {"arms", "curves", "attention", "cost", "search"})
    object[key] = nlohmann::json::object();
  for (const study::Arm& arm : results.arms) {
    const std::string start = arm.case_name.empty() ? "" : arm.case_name + "/";
    for (const study::Metric& metric : arm.metrics)
      object["arms"][arm.name][metric.name] = metric_as_json(arm, metric);
    for (const auto& [name, curve] : arm.curves)
      object["curves"][arm.name][start + name] = {
          {"x", curve.x}, {"y", curve.y}, {"low", curve.low}, {"high", curve.high}};
    for (const auto& [name, cost] :
         {std::pair("training", arm.training), std::pair("measuring", arm.measuring)})
      object["cost"][arm.name][start + name] = {{"seconds", cost.seconds},
                                                {"visible_pairs", or_null(cost.pairs)}};
    if (arm.chosen_rate) object["search"][arm.name][start + "lr"] = *arm.chosen_rate;
    for (const study::Trial& trial : arm.trials)
      object["search"][arm.name][start + "trials"].push_back(
          {{"lr", trial.rate}, {"loss", trial.loss.mean}, {"values", trial.loss.values}});
    for (const study::Grid& map : arm.attention) {
      nlohmann::json& rows = object["attention"][arm.name][start + map.caption];
      for (int64_t cell = 0; cell < std::ssize(map.cells); ++cell)
        rows[cell / map.columns].push_back(std::round(1e4 * map.cells[cell]) / 1e4);
    }
  }
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void write_study(const study::Results& results, const std::filesystem::path& folder) {
  io::write_file(folder / "results.json", study_as_json(results) + '\n');
  io::write_file(folder / "report.html", study_as_html(results));
}

}  // namespace grille::report
