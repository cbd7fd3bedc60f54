#include "grille/report/mask_check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace grille::report {
namespace {

std::string some_of(std::span<const int64_t> positions) {
  if (positions.empty()) return "none";
  constexpr size_t shown = 8;
  return fmt::format("{}: {}{}", positions.size(),
                     fmt::join(positions.first(std::min(shown, positions.size())), ", "),
                     positions.size() > shown ? ", ..." : "");
}

std::string cache_as_text(const MaskFacts& facts, int64_t length) {
  const std::string size = fmt::format("; it needs {} entries", facts.cache_entries);
  if (facts.cache_exact_from == 0) return "exact at every cut" + size;
  if (facts.exact_cuts == 0) return "exact at no cut";
  if (facts.exact_cuts == length - facts.cache_exact_from)
    return fmt::format("exact from {} tokens on{}", facts.cache_exact_from, size);
  return fmt::format("exact at {} of {} cuts{}", facts.exact_cuts, length - 1, size);
}

std::string facts_as_text(const MaskFacts& facts, int64_t length) {
  std::string text =
      fmt::format("empty rows    {}\nunseen keys   {}\nKV cache      {}\n\n", some_of(facts.empty_rows),
                  some_of(facts.unseen_keys), cache_as_text(facts, length));
  text += "after layer  tokens that the last position reaches  farthest back  farthest ahead\n";
  for (size_t depth = 1; depth <= facts.receptive_field.size(); ++depth) {
    if (depth > 4 && !std::has_single_bit(depth) && depth < facts.receptive_field.size()) continue;
    const ReceptiveField& field = facts.receptive_field[depth - 1];
    text += fmt::format("{:11}  {:37}  {:13}  {:14}\n", depth, field.tokens, field.back, field.ahead);
  }
  return text;
}

std::string pair_as_text(const VisiblePair& pair, const char* mask) {
  return fmt::format("Only {} shows key {} to position {}{}{}.\n", mask, pair.key, pair.query,
                     pair.head > 0 ? fmt::format(" in head {}", pair.head) : "",
                     pair.batch_row > 0 ? fmt::format(" in batch row {}", pair.batch_row) : "");
}

}  // namespace

std::string check_as_text(const MaskReport& report, const CheckOptions& options) {
  std::string text;
  const auto verdict = [&](std::string_view name, std::string_view otherwise) {
    const bool asked = std::ranges::find(report.checked, name) != report.checked.end();
    const size_t before = text.size();
    for (const Finding& finding : report.findings) {
      if (finding.check == name) text += fmt::format("{:8}  LEAK  {}\n", name, finding.message);
    }
    if (text.size() == before) text += fmt::format("{:8}  {}\n", name, asked ? "ok" : otherwise);
  };
  verdict("future", "not checked: no position is scored");
  verdict("packing", "not checked: no documents were given");
  verdict("padding", "not checked: no pads were given");
  for (size_t row = 0; row < report.facts.size(); ++row) {
    text += report.facts.size() > 1 ? fmt::format("\nbatch row {}\n", row) : "\n";
    text += facts_as_text(report.facts[row], options.length);
  }
  return text;
}

std::string comparison_as_text(const Comparison& comparison) {
  if (!comparison.only_first && !comparison.only_second) return "The masks are equal.\n";
  if (!comparison.only_second)
    return "The first mask contains the second. " + pair_as_text(*comparison.only_first, "the first");
  if (!comparison.only_first)
    return "The second mask contains the first. " + pair_as_text(*comparison.only_second, "the second");
  return "Neither mask contains the other.\n" + pair_as_text(*comparison.only_first, "the first") +
         pair_as_text(*comparison.only_second, "the second");
}

}  // namespace grille::report
