#include "grille/report/ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "grille/report/console.h"
#include "report/table.h"

namespace grille::report {
namespace {

std::vector<size_t> best_first(const Reranking& result, size_t most) {
  std::vector<size_t> order(result.scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t row) { return result.scores[row]; });
  order.resize(std::min(most, order.size()));
  return order;
}

}  // namespace

std::string ranking_as_table(const Reranking& result, std::span<const std::string> texts, size_t most) {
  Table table = {{"score", "row", "text"}};
  for (const size_t row : best_first(result, most))
    table.push_back(
        {fmt::format("{:6.2f}", result.scores[row]), std::to_string(row + 1), shortened(texts[row], 90)});
  return table_as_text(table);
}

std::string ranking_as_json(const Reranking& result, size_t most) {
  return nlohmann::json{{"scores", result.scores}, {"ranking", best_first(result, most)}, {"cut", result.cut}}
      .dump();
}

std::string scores_as_json_lines(const Reranking& result, std::span<const std::string> texts) {
  std::string lines;
  for (size_t row = 0; row < texts.size(); ++row)
    lines += nlohmann::json{{"text", texts[row]}, {"score", result.scores[row]}}.dump() + '\n';
  return lines;
}

}  // namespace grille::report
