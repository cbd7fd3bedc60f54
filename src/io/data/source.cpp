#include "io/data/source.h"

#include <algorithm>

#include "grille/io/shards.h"
#include "offered/io/strings.h"

namespace grille::io {

std::vector<Line> lines_with_text(std::string_view text, int64_t first_number) {
  std::vector<Line> lines;
  for (int64_t number = first_number; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!trim(line).empty()) lines.push_back({line, number});
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

Source::Source(std::filesystem::path file, const DataOptions& given, const Observer& given_observer,
               Purpose use)
    : path(std::move(file)),
      options(given),
      observer(given_observer),
      purpose(use),
      reader(path, options.encoding, observer) {
  if (purpose == Purpose::examples) reader.append_rest(text);
  while (trim(text).empty() && std::ssize(text) < max_data_bytes && reader.append_block(text)) {
  }
  lines = lines_with_text(text);
}

void Source::read_rest() {
  const size_t old = text.size();
  reader.append_rest(text);
  if (text.size() > old) lines = lines_with_text(text);
}

bool Source::next_block() {
  do {
    first_line += std::ranges::count(text, '\n');
    text.clear();
    lines.clear();
  } while (extend() && lines.empty());
  return !lines.empty();
}

bool Source::extend() {
  if (std::ssize(text) > max_data_bytes)
    fail_in(path, "line {}: a quoted cell after it is longer than the limit of 1 GiB", first_line);
  const bool has_more = reader.append_block(text);
  if (has_more) lines = lines_with_text(text, first_line);
  return has_more;
}

void for_each_source(const std::filesystem::path& name, const DataOptions& options, const Observer& observer,
                     Purpose purpose, const std::function<void(Source&)>& visit) {
  const std::vector<std::filesystem::path> shards = shards_of(name, observer);
  std::vector<std::string> empty;
  for (const std::filesystem::path& path : shards) {
    Source source(path, options, observer, purpose);
    if (source.lines.empty()) empty.push_back(path);
    if (path != name) source.shard = path;
    if (!source.lines.empty()) visit(source);
  }
  if (empty.size() == shards.size()) fail_in(empty[0], "the file is empty");
  if (!empty.empty()) observer.warn(about(name, "some shards are empty: {}.", quote_all(empty)));
}

}  // namespace grille::io
