#include "study/eval_table.h"

#include <cctype>

#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/key_reader.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::study {
namespace {

/// Those that a task has, and those that are shown unless others are asked for.
std::pair<std::string_view, std::string_view> metrics_of_task(const std::string& task) {
  if (task == "perplexity") return {"perplexity loss word_perplexity bits_per_byte", "perplexity"};
  if (task == "cloze") return {"pseudo_perplexity top1 top5", "pseudo_perplexity top1 top5"};
  if (task == "classify" || task == "predictions") return {"accuracy", "accuracy"};
  if (task == "lambada") return {"acc perplexity", "acc perplexity"};
  return {"acc acc_norm", "acc acc_norm"};
}

EvalTable table_of(const std::string& name, const nlohmann::json& all, const train::Settings& settings) {
  EvalTable table{name, nlohmann::json::object()};
  std::map<std::string, std::string> origins;
  for (const std::string& prefix : {std::string(), name + "."}) {
    for (auto entry = all.begin(); entry != all.end(); ++entry) {
      const std::string key = entry.key().substr(std::min(prefix.size(), entry.key().size()));
      if (!entry.key().starts_with(prefix) || (prefix.empty() && key.find('.') != std::string::npos))
        continue;
      table.keys[key] = *entry;
      origins[key] = "eval." + entry.key();
    }
  }
  const std::string source = name.empty() ? "[eval]" : fmt::format("[eval.{}]", name);
  if (table.keys.contains("data"))
    table.keys["data"] = settings.locate_data(origins["data"], table.keys["data"]);
  const io::KeyReader keys(table.keys, source);
  const std::string task(keys["task"].text(""));
  if (task.empty() || keys["data"].text("").empty()) fail("{} needs a task and its data.", source);
  keys["task"].choice("perplexity cloze lambada piqa arc openbookqa winogrande choice classify predictions");
  if (const auto mask = keys["mask"].optional<std::string>()) {
    const auto load = [&](const std::string& file) {
      return io::read_npy_mask(settings.locate(origins["mask"], file));
    };
    table.keys["mask"] = parse_mask(*mask, load).to_full_text();
  }
  if (table.keys.contains("labels") && table.keys["labels"].is_array() && table.keys["labels"].size() == 1)
    table.keys["labels"] = nlohmann::json(table.keys["labels"][0]);
  if (const nlohmann::json labels = table.keys.value("labels", nlohmann::json());
      labels.is_string() && labels.get<std::string>().find(',') == std::string::npos)
    table.keys["labels"] = settings.locate(origins["labels"], labels);
  const auto [known, usual] = metrics_of_task(task);
  table.metrics = keys["metrics"].list<std::string>();
  table.keys.erase("metrics");
  for (const io::KeyReader& metric : keys["metrics"].one_or_many()) metric.choice(known);
  if (!table.metrics.empty()) return table;
  for (const std::string_view metric : io::split(usual, ' ')) table.metrics.emplace_back(metric);
  return table;
}

}  // namespace

void check_plain_name(const std::string& name, const std::string& source) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '+';
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain))
    io::fail_in(source, "the name {} may have only letters, digits, _, - and +.", io::quote(name));
}

std::vector<EvalTable> read_eval_tables(const nlohmann::json& keys, const train::Settings& settings) {
  std::vector<std::string> names;
  for (auto entry = keys.begin(); entry != keys.end(); ++entry) {
    const size_t dot = entry.key().find('.');
    if (dot != std::string::npos && std::ranges::count(names, entry.key().substr(0, dot)) == 0)
      check_plain_name(names.emplace_back(entry.key().substr(0, dot)), settings.path.string());
  }
  std::ranges::stable_sort(
      names, {}, [&](const std::string& name) { return std::ranges::find(settings.tables, "eval." + name); });
  if (names.empty() && !keys.empty()) names.emplace_back();
  return map_to_vector(names, [&](const std::string& name) { return table_of(name, keys, settings); });
}

}  // namespace grille::study
