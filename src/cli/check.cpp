#include "grille/mask/check.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "grille/report/mask_check.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

struct CheckFlags {
  std::vector<std::string> masks;
  std::optional<int64_t> length;
  std::optional<int64_t> layers;
  std::optional<int64_t> block;
  std::string unscored;
  std::string documents;
  std::string padding;
  std::string objective = "next_token";
  std::string ranks;
  std::string query_mask;
  std::string against;
  bool json = false;
};

std::optional<masks::Lists> lists_of(const char* flag, const std::string& text) {
  if (text.empty()) return std::nullopt;
  const auto is_list = [](const nlohmann::json& value) {
    return value.is_array() && std::ranges::all_of(value, &nlohmann::json::is_number_integer);
  };
  const auto value = nlohmann::json::parse(text.starts_with('[') ? text : '[' + text + ']', nullptr, false);
  if (is_list(value)) return value.get<std::vector<int64_t>>();
  if (value.is_array() && std::ranges::all_of(value, is_list))
    return value.get<std::vector<std::vector<int64_t>>>();
  fail("check: {} takes whole numbers such as 3,5, or a list for each batch row such as [[3,5],[4,4]].",
       flag);
}

CheckOptions check_options_of(const CheckFlags& flags, std::span<const Mask> masks) {
  if (!flags.layers && masks.size() == 1 && flags.against.empty())
    fail("check: a leak may take several layers. Say how many with --layers.");
  if (!flags.against.empty() && masks.size() > 1)
    fail("check: --against compares one mask, not {}.", masks.size());
  CheckOptions options{.layers = flags.layers.value_or(std::ssize(masks)),
                       .objective = flags.objective == "permutation" ? Objective::permutation
                                    : flags.objective == "diffusion" ? Objective::diffusion
                                                                     : Objective::next_token,
                       .documents = lists_of("--documents", flags.documents),
                       .padding = lists_of("--padding", flags.padding),
                       .ranks = lists_of("--ranks", flags.ranks),
                       .block = flags.block};
  if (const std::optional<int64_t> one = io::parse_integer(flags.unscored))
    options.unscored = *one;
  else
    options.unscored_in_documents = lists_of("--unscored", flags.unscored);
  std::optional<int64_t> length = flags.length;
  for (const Mask& mask : masks) length = length ? length : mask.length();
  if (!length && options.documents) length = masks::documents(*options.documents).length();
  if (!length && options.padding) length = masks::padding(*options.padding).length();
  if (!length) fail("check: this mask fits any length. Choose one with --length.");
  options.length = *length;
  if (!flags.query_mask.empty()) options.query_mask = parse_mask(flags.query_mask, io::read_npy_mask);
  return options;
}

int run(const CheckFlags& flags) {
  const auto masks =
      map_to_vector(flags.masks, [](const std::string& text) { return parse_mask(text, io::read_npy_mask); });
  const CheckOptions options = check_options_of(flags, masks);
  const MaskReport report = check(masks, options);
  std::optional<Comparison> comparison;
  if (!flags.against.empty())
    comparison = compare(masks[0], parse_mask(flags.against, io::read_npy_mask), options.length);
  if (flags.json) {
    print(report::check_as_json(report, comparison) + '\n');
  } else {
    print(report::check_as_text(report, options) +
          (comparison ? "\n" + report::comparison_as_text(*comparison) : ""));
  }
  return report.ok() ? 0 : 1;
}

}  // namespace

Command check_command() {
  const auto flags = std::make_shared<CheckFlags>();
  return {
      "check",
      "Prove what a mask lets through; the exit status is 1 if it leaks",
      "grille check 'causal | prefix(8)' --length 64 --layers 4 --unscored 8",
      {{"masks", &flags->masks, "The mask, or several that repeat over the layers", true},
       {"--length", &flags->length,
        "Tokens (default: as many as the mask's data, the documents or the padding cover)"},
       {"--layers", &flags->layers, "Layers (default with several masks: one for each)"},
       {"--unscored", &flags->unscored,
        "The first N positions in the order of prediction have no loss; or a list such as 2,5, for each "
        "document"},
       {"--documents", &flags->documents, "The lengths of documents that must stay apart, such as 3,5"},
       {"--padding", &flags->padding, "1 for each token and 0 for each pad, which must not be read"},
       {"--objective",
        &flags->objective,
        "What is predicted (default: next_token)",
        false,
        {"next_token", "permutation", "diffusion"}},
       {"--block", &flags->block,
        "For diffusion: the tokens that are denoised together (default: as in block_diffusion)"},
       {"--ranks", &flags->ranks, "For permutation: each token's rank (default: those of the mask's order)"},
       {"--query-mask", &flags->query_mask,
        "For permutation: the query stream's mask (default: the mask, with lower ranks only)"},
       {"--against", &flags->against, "Also say whether this mask is equal, or one contains the other"},
       json_flag(flags->json)},
      [flags](const Observer&) { return run(*flags); }};
}

}  // namespace grille::cli
