#include "mask/proofs/options.h"

#include <algorithm>

#include "mask/node.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille::masks {
namespace {

void check_options(std::span<const Mask> given, const CheckOptions& options) {
  constexpr int64_t longest = int64_t{1} << 24;
  constexpr int64_t deepest = 4096;
  if (options.length < 1 || options.length > longest)
    fail("check: the length must be from 1 to {}, not {}.", longest, options.length);
  if (options.layers < 1 || options.layers > deepest)
    fail("check: there must be from 1 to {} layers, not {}.", deepest, options.layers);
  if (given.empty() || options.layers < std::ssize(given)) {
    fail("check: there are {} masks, but there must be from 1 to the number of layers, {}.", given.size(),
         options.layers);
  }
  if (options.unscored < 0 || options.unscored > options.length) {
    fail("check: unscored must be from 0 to the length, {}, not {}.", options.length, options.unscored);
  }
  const auto check_length = [&](const char* name, const Mask& data) {
    if (data.length() != options.length)
      fail("check: the {} cover {} tokens but the length is {}.", name, *data.length(), options.length);
  };
  if (options.documents) check_length("documents", documents(*options.documents));
  if (options.ranks) check_length("ranks", order(*options.ranks));
  if (options.padding) {
    check_length("padding flags", padding(*options.padding));
    if (std::ranges::none_of(options.padding->rows,
                             [](const auto& row) { return std::ranges::count(row, 1) > 0; })) {
      fail("check: the padding holds only pads. It takes 1 for a token and 0 for a pad.");
    }
  }
  if (options.objective != Objective::permutation && (options.ranks || options.query_mask)) {
    fail("check: ranks and a query mask belong to the permutation objective.");
  }
}

void settle_unscored(const Mask& first, CheckOptions& options) {
  const Lists& unscored = *options.unscored_in_documents;
  if (options.objective != Objective::next_token || options.unscored != 0)
    fail("check: a list of unscored positions is for the objective next_token, and in place of one number.");
  if (const Lists* own = first.node().document_lengths(); !options.documents && own != nullptr)
    options.documents = *own;
  if (!options.documents) fail("check: a list of unscored positions needs {}.", option("documents"));
  const Lists& lengths = *options.documents;
  if (unscored.rows.empty() || (unscored.per_row && unscored.rows.size() != lengths.rows.size()))
    fail("check: unscored has {} batch rows but the documents have {}.", unscored.rows.size(),
         lengths.rows.size());
  for (int64_t row = 0; row < std::ssize(lengths.rows); ++row) {
    if (unscored.row(row).size() != lengths.row(row).size())
      fail("check: unscored has {} numbers for {} documents.", unscored.row(row).size(),
           lengths.row(row).size());
    for (size_t index = 0; const int64_t length : lengths.row(row)) {
      if (const int64_t own = unscored.row(row)[index++]; own < 0 || own > length)
        fail("check: unscored must be from 0 to its document's length, {}, not {}.", length, own);
    }
  }
}

void settle_block(const Mask& first, CheckOptions& options) {
  if (!options.block) options.block = first.diffusion_block();
  if (!options.block)
    fail("check: the mask has no block_diffusion among its & factors, so give {}.", option("block"));
  check_at_least("check", "the block", *options.block, 1);
  if (options.length % 2 != 0 || options.unscored > options.length / 2)
    fail(
        "check: diffusion takes a noised copy and the clean text, so an even length, and at most half "
        "unscored.");
}

}  // namespace

CheckOptions settled_options(std::span<const Mask> given, CheckOptions options) {
  if (options.unscored_in_documents && !given.empty()) settle_unscored(given[0], options);
  check_options(given, options);
  if (options.objective == Objective::diffusion)
    settle_block(given[0], options);
  else if (options.block)
    fail("check: a block belongs to the diffusion objective.");
  return options;
}

std::vector<Mask> laid_over_prompts(std::span<const Mask> given, const CheckOptions& options) {
  return map_to_vector(given, [&](const Mask& mask) {
    if (!mask.follows_prompt()) return mask;
    const std::optional<Lists>& each = options.unscored_in_documents;
    if (!options.documents && options.unscored > 0) return mask.for_prompt(options.unscored + 1);
    if (!each || each->per_row)
      fail(
          "check: the mask follows the prompt, so {} must be the prompt's length less 1, and with documents "
          "a list of that for each.",
          option("unscored"));
    return documents_with(*options.documents,
                          map_to_vector(each->row(0), [&](int64_t own) { return mask.for_prompt(own + 1); }));
  });
}

bool scores_any(const CheckOptions& options) {
  if (options.unscored_in_documents) return options.unscored_in_documents->rows != options.documents->rows;
  return options.unscored < (options.block ? options.length / 2 : options.length);
}

}  // namespace grille::masks
