#include "train/data/label_names.h"

#include <algorithm>
#include <map>

#include "offered/io/labels.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::train {
namespace {

/// Whole numbers are one class however they are written, as when only one of two files had gaps in pandas.
void join_equal_numbers(std::vector<std::string>& names, const std::string& path, const Observer& observer) {
  std::ranges::stable_sort(names, {}, [](const std::string& name) {
    return std::pair(*io::parse_whole_number(name), name.size());
  });
  std::vector<std::string> kept;
  for (const std::string& name : names) {
    if (kept.empty() || io::parse_whole_number(kept.back()) != io::parse_whole_number(name))
      kept.push_back(name);
    else
      observer.warn(
          io::about(path, "the labels {} and {} count as one. To part them, list the labels in data.labels.",
                    io::quote(kept.back()), io::quote(name)));
  }
  names = std::move(kept);
}

}  // namespace

std::vector<std::string> label_names_in(std::span<const io::Example> rows, const std::string& path,
                                        const Observer& observer) {
  std::map<std::string, const io::Example*> firsts;
  for (const io::Example& row : rows) {
    if (row.label) firsts.emplace(*row.label, &row);
  }
  const auto is_numeral = [](const std::string& name) { return io::parse_number(name).has_value(); };
  std::vector<std::string> plain;
  for (const auto& [name, row] : firsts) {
    if (io::absence_in(name) == io::Absence::no) plain.push_back(name);
  }
  const bool are_numerals = std::ranges::all_of(plain, is_numeral);
  std::vector<std::string> names;
  for (const auto& [name, row] : firsts) {
    // -1 may be a class among numerals, and None among words.
    const io::Absence absence = io::absence_in(name);
    if (absence == io::Absence::sure ||
        (absence == io::Absence::possible && is_numeral(name) != are_numerals))
      continue;
    names.push_back(name);
    if (absence == io::Absence::possible)
      observer.warn(
          fmt::format("{}: {} becomes a class. If it means no label, remove those rows. To say that it is a "
                      "class, list the labels in data.labels.",
                      io::place_of(*row, path), io::quote(name)));
  }
  if (std::ranges::all_of(names,
                          [](const std::string& name) { return io::parse_whole_number(name).has_value(); }))
    join_equal_numbers(names, path, observer);
  if (names.size() < 2)
    io::fail_in(path, "it has {} different labels, and a head needs two or more", names.size());
  return names;
}

}  // namespace grille::train
