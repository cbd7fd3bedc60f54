#include <unicode/normalizer2.h>

#include <algorithm>
#include <map>
#include <set>

#include "offered/core/map_to_vector.h"
#include "offered/io/labels.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {

Absence absence_in(std::string_view label) {
  const std::string word = lower_case(label.substr(0, 12));
  const bool is_excel_error =
      label.starts_with('#') && label.find_last_of("!?") == label.size() - 1 &&
      std::ranges::none_of(label, [](char letter) { return letter >= 'a' && letter <= 'z'; });
  if (word.empty() || is_excel_error || label == "NaT" ||
      is_one_of(word, "nan -nan <na> #n/a #na #nv #n/d \\n"))
    return Absence::sure;
  const bool could_be = is_one_of(word, "none null na n/a -100") || parse_number(label) == -1;
  return could_be ? Absence::possible : Absence::no;
}

std::optional<std::string> label_of(std::string_view cell) {
  return trim(cell).empty() ? std::nullopt : std::optional<std::string>(trim(cell));
}

std::string place_of(const Example& row, const std::filesystem::path& path) {
  return about(row.shard.empty() ? path.string() : row.shard, "line {}", row.line);
}

std::string loose_form(const std::string& label) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (normalizer == nullptr) fail("ICU cannot load its data: {}", u_errorName(status));
  std::string folded;
  normalizer->normalize(icu::UnicodeString::fromUTF8(label), status).toUTF8String(folded);
  if (const std::optional<int64_t> whole = parse_whole_number(folded)) return std::to_string(*whole);
  const std::optional<double> number = parse_number(folded);
  return number ? fmt::format("{}", *number) : folded;
}

namespace {

using Names = std::vector<std::string>;
using Rows = std::vector<const Example*>;

/// One way to turn a file's labels into indices.
class Reading {
 public:
  explicit Reading(std::string description) : description_(std::move(description)) {}

  /// An exact spelling that is known already keeps its index.
  Reading& add(const Names& spellings) {
    for (int index = 0; index < std::ssize(spellings); ++index) {
      exact_.emplace(spellings[index], index);
      const auto [entry, is_new] = loose_.emplace(loose_form(spellings[index]), index);
      if (!is_new) entry->second = std::nullopt;
    }
    return *this;
  }

  std::optional<int> find(const Example* row) const {
    if (const auto found = exact_.find(*row->label); found != exact_.end()) return found->second;
    const auto found = loose_.find(loose_form(*row->label));
    return found == loose_.end() ? std::nullopt : found->second;
  }

  const Example* first_unknown(const Rows& rows) const {
    const auto unknown = std::ranges::find_if(rows, [&](const Example* row) { return !find(row); });
    return unknown == rows.end() ? nullptr : *unknown;
  }

  const std::string& description() const { return description_; }

 private:
  std::string description_;
  std::map<std::string, int> exact_;
  std::map<std::string, std::optional<int>> loose_;  // nothing where two spellings share the form
};

/// The likeliest comes first.
std::vector<Reading> readings_of(const Labels& labels) {
  const auto one_of = [](const Names& spellings) { return "one of " + quote_all(spellings); };
  if (!labels.values.empty()) return {Reading(one_of(labels.values)).add(labels.values)};
  std::vector<Reading> readings;
  if (const Names& trained = labels.trained_values; !trained.empty()) {
    if (trained.size() != labels.names.size())
      fail("labels: there are {} trained values for {} names.", trained.size(), labels.names.size());
    readings.emplace_back(one_of(trained) + ", as in training").add(trained);
  }
  Names indices;
  while (indices.size() < labels.names.size()) indices.push_back(std::to_string(indices.size()));
  const std::string an_index = fmt::format("an index from 0 to {}", std::ssize(indices) - 1);
  // When names are numbers too, "1" could be either, so the whole file must be read one way.
  if (std::ranges::any_of(labels.names,
                          [](const auto& name) { return parse_integer(loose_form(name)).has_value(); })) {
    readings.emplace_back(one_of(labels.names)).add(labels.names);
    readings.emplace_back(an_index).add(indices);
  } else {
    readings.emplace_back(one_of(labels.names) + " or " + an_index).add(labels.names).add(indices);
  }
  return readings;
}

void check_values(const Labels& labels, const Rows& rows, const std::filesystem::path& path) {
  const Names& values = labels.values;
  if (values.size() != labels.names.size())
    fail_in(path, "{} has {} values for {} labels. Give one for each.", option("label_values"), values.size(),
            labels.names.size());
  if (std::set(values.begin(), values.end()).size() < values.size())
    fail_in(path, "{} has a value twice: {}.", option("label_values"), quote_all(values));
  if (rows.empty()) fail_in(path, "it has no labels, so {} has no effect.", option("label_values"));
}

/// The first that knows all of the `rows`.
const Reading& choose(std::span<const Reading> readings, const Rows& rows, const Labels& labels,
                      const std::filesystem::path& path) {
  const auto fits = [&](const Reading& reading) { return reading.first_unknown(rows) == nullptr; };
  if (const auto found = std::ranges::find_if(readings, fits); found != readings.end()) return *found;
  const Reading& farthest = *std::ranges::max_element(
      readings, {}, [&](const Reading& reading) { return reading.first_unknown(rows); });
  const Example& row = *farthest.first_unknown(rows);
  fail("{}: the label {} is not {}. Check {}.", place_of(row, path), quote(*row.label),
       farthest.description(),
       labels.values.empty() ? compose("the label names and {}, or list what the file calls each label in {}",
                                       option("label_column"), option("label_values"))
                             : compose("{} and {}", option("label_values"), option("label_column")));
}

}  // namespace

std::vector<std::optional<int>> gold_labels(std::span<const Example> examples, const Labels& labels,
                                            const std::filesystem::path& path, const Observer& observer) {
  Rows firsts;  // each spelling, where it first stands
  std::set<std::string_view> seen;
  for (const Example& row : examples) {
    if (row.label && seen.insert(*row.label).second) firsts.push_back(&row);
  }
  if (!labels.values.empty()) check_values(labels, firsts, path);
  const std::vector<Reading> readings = readings_of(labels);
  // A mark for "no label" is a label only if it is listed as one.
  // Where -1 completes a set of codes, as in -1 and 1, it could as well be one of them.
  const bool are_codes = labels.values.empty() && firsts.size() == labels.names.size();
  std::erase_if(firsts, [&](const Example* row) {
    if (absence_in(*row->label) == Absence::no || (are_codes && parse_number(*row->label) == -1) ||
        std::ranges::any_of(readings, [&](const Reading& one) { return one.find(row).has_value(); }))
      return false;
    observer.warn(
        compose("{}: {} is read as no label, here and below. If it is one, list it in the labels or in {}.",
                place_of(*row, path), quote(*row->label), option("label_values")));
    return true;
  });
  const Reading& chosen = choose(readings, firsts, labels, path);
  // A likelier reading may have lost by one stray label, so it need not fit to cast doubt.
  for (const Reading& rival : readings) {
    const auto differs = std::ranges::find_if(
        firsts, [&](const Example* row) { return rival.find(row) && rival.find(row) != chosen.find(row); });
    if (differs == firsts.end() || (&rival > &chosen && rival.first_unknown(firsts) != nullptr)) continue;
    const Example* row = *differs;
    observer.warn(compose("{}: each label is read as {}, so {} means the label {}, not {}. {} settles it.",
                          place_of(*row, path), chosen.description(), quote(*row->label),
                          quote(labels.names[*chosen.find(row)]), quote(labels.names[*rival.find(row)]),
                          option("label_values")));
    break;
  }
  return map_to_vector(examples,
                       [&](const Example& row) { return row.label ? chosen.find(&row) : std::nullopt; });
}

}  // namespace grille::io
