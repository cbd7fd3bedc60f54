#include "io/data/conll.h"

#include <algorithm>

#include "grille/io/file.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/labels.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

constexpr size_t conllu_columns = 10;

// Between tabs, a word may hold a space.
std::vector<std::string> conll_cells(std::string_view line) {
  if (trim(line).find('\t') == line.npos) return words_of(line);
  return map_to_vector(split(trim(line), '\t'),
                       [](std::string_view cell) { return std::string(trim(cell)); });
}

bool is_conllu_row(const std::vector<std::string>& cells) {
  return cells.size() == conllu_columns && cells[0].find_first_not_of("0123456789-.") == std::string::npos;
}

// "# O" is the word #.
bool is_conll_comment(std::string_view line) {
  return line.starts_with("-DOCSTART-") || (line.starts_with("# ") && line.find('\t') == line.npos &&
                                            (line.find(" = ") != line.npos || line.starts_with("# new")));
}

bool is_conll_header(const std::vector<std::string>& cells) {
  return cells.size() > 1 && is_one_of(lower_case(cells[0]), "word words token tokens") &&
         is_one_of(lower_case(cells.back()), "tag tags label labels ner ner_tag ner_tags");
}

bool is_chunk_tag(std::string_view tag) {
  return tag == "O" ||
         (tag.size() > 2 && tag[1] == '-' && std::string_view("BIESLU").find(tag[0]) != tag.npos);
}

bool counts_up(const std::vector<std::string>& words) {
  return words.size() > 1 && ((words[0] == "0" && words[1] == "1") || (words[0] == "1" && words[1] == "2"));
}

size_t column_numbered(const Source& source, const std::string& given, const char* name, size_t usual,
                       size_t count) {
  const int64_t number = given.empty() ? static_cast<int64_t>(usual) + 1 : parse_integer(given).value_or(0);
  if (number < 1 || number > static_cast<int64_t>(count))
    fail_in(source.path, "CoNLL's columns have no names, so {} must be a number from 1 to {}.", option(name),
            count);
  return number - 1;
}

}  // namespace

bool is_conll(const Source& source) {
  if (!source.options.format.empty()) return source.options.format == "conll";
  if (is_one_of(extension_of(uncompressed_name(source.path)), ".conll .conllu .iob .iob2 .bio")) return true;
  // A few odd lines must not turn the file into prose: they are refused by their number.
  int64_t rows = 0;
  int64_t chunk_tags = 0;
  int64_t capital_tags = 0;
  size_t width = 0;
  for (const Line& line : source.lines) {
    const std::vector<std::string> cells = conll_cells(line.text);
    if (is_conll_comment(line.text) || (rows == 0 && is_conll_header(cells))) continue;
    if (rows++ == 0) width = cells.size();
    if (cells.size() < 2 || cells.size() != width) continue;
    const bool has_capitals_only = std::ranges::none_of(
        cells.back(), [](unsigned char letter) { return (letter >= 'a' && letter <= 'z') || letter > 127; });
    chunk_tags += is_chunk_tag(cells.back()) || is_conllu_row(cells) ? 1 : 0;
    capital_tags += has_capitals_only ? 1 : 0;
  }
  const bool has_sentences = source.lines.back().number - source.lines[0].number >= std::ssize(source.lines);
  return rows > 0 && 10 * std::max(chunk_tags, has_sentences ? capital_tags : 0) > 7 * rows;
}

void read_conll(Source& source, const std::function<void(const TaggedWords&)>& visit) {
  TaggedWords sentence;
  std::optional<int64_t> first;  // line that has a word
  size_t width = 0;
  bool has_visited = false;
  const auto finish = [&] {
    if (!has_visited && width > 2 && source.options.text_column.empty() && counts_up(sentence.words))
      fail_in(source.path,
              "line {}: the first column counts the words. Pass {} for the words, or {} if these are they.",
              sentence.line, option("text_column", "2"), option("text_column", "1"));
    has_visited |= sentence.words.size() > 1;
    if (!sentence.words.empty()) visit(std::exchange(sentence, {}));
  };
  int64_t last = 0;
  do {
    for (const auto& [text, number] : source.lines) {
      if (number > std::exchange(last, number) + 1) finish();
      const std::vector<std::string> cells = conll_cells(text);
      if (is_conll_comment(text) || (!first && is_conll_header(cells))) continue;
      if (!first) std::tie(first, width) = std::pair(number, cells.size());
      if (cells.size() != width)
        fail_in(source.path, "line {}: {} has {} column{}, but line {} has {}.", number, quote(text),
                cells.size(), cells.size() == 1 ? "" : "s", *first, width);
      const bool is_conllu = is_conllu_row(cells);
      if (is_conllu && !parse_integer(cells[0]))
        continue;  // a contraction, whose words follow, or an empty node
      const DataOptions& options = source.options;
      if (sentence.words.empty()) sentence = {.line = number, .shard = source.shard};
      sentence.words.push_back(
          cells[column_numbered(source, options.text_column, "text_column", is_conllu ? 1 : 0, width)]);
      const size_t label =
          column_numbered(source, options.label_column, "label_column", is_conllu ? 3 : width - 1, width);
      sentence.labels.push_back(width == 1 || cells[label] == "_" ? std::nullopt : label_of(cells[label]));
    }
  } while (source.next_block());
  finish();
  if (!first) fail_in(source.path, "the file has no words");
}

}  // namespace grille::io
