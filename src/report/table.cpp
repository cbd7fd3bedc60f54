#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "grille/report/console.h"
#include "report/html.h"

namespace grille::report {

std::string table_as_text(const Table& table) {
  std::vector<size_t> widths(table.at(0).size());
  for (const auto& row : table) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : table) {
    for (size_t column = 0; column < row.size(); ++column)
      text += fmt::format("{:{}}", printable(row[column]), widths[column] + 2);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string table_as_html(const Table& table) {
  std::string html = "<div class=\"scroll\"><table>\n";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == table.data() ? "th" : "td", escape_markup(cell));
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

}  // namespace grille::report
