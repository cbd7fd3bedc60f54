#include "grille/report/tagging.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "grille/report/classification.h"
#include "grille/report/console.h"
#include "offered/core/map_to_vector.h"
#include "report/table.h"

namespace grille::report {
namespace {

nlohmann::json entities_as_json(const Tagging& tagging) {
  return map_to_vector(tagging.entities, [](const Entity& entity) {
    return nlohmann::json{
        {"start", entity.start}, {"end", entity.end}, {"label", entity.label}, {"score", entity.score}};
  });
}

}  // namespace

std::string tags_as_text(const TagResults& results, bool shows_sentences) {
  std::string text;
  for (const Tagging& tagging : results.taggings.first(shows_sentences ? results.taggings.size() : 0)) {
    std::string line;
    for (size_t word = 0; word < tagging.words.size(); ++word)
      line += fmt::format("{}{}/{}", word > 0 ? " " : "", tagging.words[word],
                          results.labels[tagging.predictions[word]]);
    text += printable(line) + '\n';
  }
  if (results.accuracy)
    text += (text.empty() ? "" : "\n") + accuracy_as_text(*results.accuracy, results.labels);
  if (results.entities.empty()) return text;
  Table table = {{"entities", "precision", "recall", "F1", "gold"}};
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  for (const auto& [kind, counts] : results.entities)
    table.push_back({kind.empty() ? "all" : kind, percent(counts.precision()), percent(counts.recall()),
                     percent(counts.f1()), std::to_string(counts.gold)});
  return text + '\n' + table_as_text(table);
}

std::string tags_as_json(const TagResults& results) {
  using nlohmann::json;
  json all = {{"labels", std::vector(results.labels.begin(), results.labels.end())},
              {"words", map_to_vector(results.taggings, &Tagging::words)},
              {"predictions", map_to_vector(results.taggings, &Tagging::predictions)},
              {"entities", map_to_vector(results.taggings, entities_as_json)},
              {"accuracy", results.accuracy ? json(results.accuracy->value) : json()},
              {"precision", nullptr},
              {"recall", nullptr},
              {"f1", nullptr},
              {"by_kind", json::object()}};
  for (const auto& [kind, counts] : results.entities) {
    const json own = {{"precision", counts.precision()}, {"recall", counts.recall()}, {"f1", counts.f1()}};
    kind.empty() ? all.update(own) : void(all["by_kind"][kind] = own);
  }
  return all.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string tags_as_json_lines(const TagResults& results) {
  std::string lines;
  for (const Tagging& tagging : results.taggings) {
    const auto labels = map_to_vector(tagging.predictions, [&](int label) { return results.labels[label]; });
    lines +=
        nlohmann::json{{"words", tagging.words}, {"labels", labels}, {"entities", entities_as_json(tagging)}}
            .dump() +
        '\n';
  }
  return lines;
}

}  // namespace grille::report
