#include <unicode/normalizer2.h>

#include <algorithm>
#include <map>

#include "grille/io/data_file.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
std::string loose_form(const std::string& label) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (normalizer == nullptr) fail("ICU cannot load its data: {}", u_errorName(status));
  std::string folded;
  normalizer->normalize(icu::UnicodeString::fromUTF8(label), status).toUTF8String(folded);
  const std::optional<int64_t> number = parse_whole_number(folded);
  return number ? std::to_string(*number) : folded;
}

namespace {

class NameTable {
 public:
  explicit NameTable(std::span<const std::string> names) {
    for (int index = 0; index < std::ssize(names); ++index) {
      exact_.emplace(names[index], index);
      const auto [entry, is_new] = loose_.emplace(loose_form(names[index]), index);
      if (!is_new) entry->second = std::nullopt;
    }
  }

  std::optional<int> find(const std::string& label) const {
    if (const auto found = exact_.find(label); found != exact_.end()) return found->second;
    const auto found = loose_.find(loose_form(label));
    return found == loose_.end() ? std::nullopt : found->second;
  }

 private:
  std::map<std::string, int> exact_;
  std::map<std::string, std::optional<int>> loose_;  // nothing where two names share the form
};

}  // namespace

std::vector<std::optional<int>> gold_labels(std::span<const Example> examples,
                                            std::span<const std::string> names,
                                            const std::filesystem::path& path, const Observer& observer) {
  const NameTable table(names);
  const auto as_index = [&](const std::string& label) -> std::optional<int> {
    const int64_t number = parse_integer(loose_form(label)).value_or(-1);
    if (number < 0 || number >= std::ssize(names)) return std::nullopt;
    return static_cast<int>(number);
  };
  const auto holds_for_all = [&](const auto& reading) {
    return std::ranges::all_of(examples,
                               [&](const Example& row) { return !row.label || reading(*row.label); });
  };
  // When names are numbers too, "1" could be either, so the whole file must be read one way.
  const bool has_numeric_name = std::ranges::any_of(
      names, [](const auto& name) { return parse_integer(loose_form(name)).has_value(); });
  const bool use_indices =
      !has_numeric_name ||
      (!holds_for_all([&](const auto& label) { return table.find(label); }) && holds_for_all(as_index));
  if (!use_indices && holds_for_all(as_index) &&
      !holds_for_all([&](const auto& label) { return table.find(label) == as_index(label); })) {
    observer.warn(about(path, "its labels could be names or indices from 0, and are read as names."));
  }
  std::vector<std::optional<int>> labels;
  labels.reserve(examples.size());
  for (const Example& example : examples) {
    std::optional<int>& index = labels.emplace_back();
    if (!example.label) continue;
    if (use_indices) index = as_index(*example.label);
    if (!index) index = table.find(*example.label);
    if (index) continue;
    fail_in(path, "line {}: the label {} is not one of {}{}. Check the label names and --label-column.",
            example.line, quote(*example.label), quote_all(names),
            use_indices ? fmt::format(", nor an index from 0 to {}", std::ssize(names) - 1) : "");
  }
  return labels;
}

}  // namespace grille::io
