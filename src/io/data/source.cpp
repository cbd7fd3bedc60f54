#include "io/data/source.h"

#include <algorithm>

#include "io/message.h"
#include "io/strings.h"

namespace grille::io {

void warn_of_title(const Source& source, size_t count) {
  if (count == 0) return;
  source.observer.warn(about(source.path,
                             "skipped {} line{} above the header on line {}, starting with {}. If that is no "
                             "header, pass --format lines.",
                             count, count == 1 ? "" : "s", source.lines[count].number,
                             quote(source.lines[0].text)));
}

Example example_from(std::string_view text, std::string_view label, int64_t line) {
  Example example{.text = std::string(trim(text)), .line = line};
  if (!trim(label).empty()) example.label = trim(label);
  return example;
}

std::vector<Line> lines_with_text(std::string_view text) {
  std::vector<Line> lines;
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!trim(line).empty()) lines.push_back({line, number});
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

}  // namespace grille::io
