#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "report/study_summary.h"

namespace grille::report {
namespace {

std::string count_in_short(double count) {
  const char* unit = "";
  for (const char* next : {"k", "M", "G", "T", "P"}) {
    if (count < 999.5) break;
    count /= 1000;
    unit = next;
  }
  return fmt::format("{:.3g}{}", count, unit);
}

}  // namespace

Table cost_table(const study::Results& results) {
  Table table = {{"arm"}};
  for (const study::Arm& arm : results.arms) table.push_back({full_name(arm)});
  for (const auto& [name, part] :
       {std::pair("training", &study::Arm::training), std::pair("measuring", &study::Arm::measuring)}) {
    const auto has_any = [&, member = part](const study::Arm& arm) {
      return (arm.*member).pairs.value_or(1) > 0;
    };
    if (std::ranges::none_of(results.arms, has_any)) continue;
    table[0].insert(table[0].end(), {name, "visible pairs"});
    for (size_t index = 0; index < results.arms.size(); ++index) {
      const study::Cost& cost = results.arms[index].*part;
      if (std::isnan(cost.seconds)) {
        table[index + 1].insert(table[index + 1].end(), {"diverged", ""});
        continue;
      }
      table[index + 1].push_back(fmt::format("{:.{}f} s", cost.seconds, cost.seconds < 10 ? 2 : 0));
      table[index + 1].push_back(cost.pairs ? count_in_short(*cost.pairs) : "not counted");
    }
  }
  return table[0].size() > 1 ? table : Table();
}

Table search_table(const study::Results& results) {
  std::set<double> rates;
  for (const study::Arm& arm : results.arms) {
    for (const study::Trial& trial : arm.trials) rates.insert(trial.rate);
  }
  Table table = {{"arm", "chosen"}};
  for (const double rate : rates) table[0].push_back(fmt::format("{}", rate));
  for (const study::Arm& arm : results.arms) {
    if (!arm.chosen_rate) continue;
    table.push_back({full_name(arm), fmt::format("{}", *arm.chosen_rate)});
    for (const double rate : rates) {
      const auto trial = std::ranges::find(arm.trials, rate, &study::Trial::rate);
      table.back().push_back(trial == arm.trials.end()      ? ""
                             : std::isnan(trial->loss.mean) ? "diverged"
                                                            : fmt::format("{:.4f}", trial->loss.mean));
    }
  }
  return table;
}

}  // namespace grille::report
