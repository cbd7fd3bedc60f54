#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grille/mask/masks.h"

/// Proofs about what a mask lets through. They follow information through the layers, residual paths
/// included, and hold for any weights.
namespace grille {

enum class Objective {
  next_token,   // position i predicts token i + 1
  permutation,  // a query stream predicts token i from the tokens of lower rank
  diffusion,    // the tokens are a noised copy and then the clean text; a noised token predicts its clean one
};

struct CheckOptions {
  int64_t length = 0;
  /// The masks repeat over the layers, so this is at least their number.
  int64_t layers = 1;
  Objective objective = Objective::next_token;
  /// How many positions, the first in the order of prediction, have no loss.
  int64_t unscored = 0;
  /// The lengths of the documents that must stay apart, and the 1s and 0s of tokens and pads.
  std::optional<masks::Lists> documents;
  std::optional<masks::Lists> padding;

  // For the permutation objective, where the masks are the content stream's.
  /// By default those of the first mask's `order`.
  std::optional<masks::Lists> ranks;
  /// By default each layer's mask & order(ranks, strict=true).
  std::optional<Mask> query_mask;

  /// For next tokens, in place of `unscored`: one for each of `documents`, which are by default the first
  /// mask's. A mask that follows the prompt lies over each, and its prompt has one token more than is
  /// unscored.
  std::optional<masks::Lists> unscored_in_documents = {};
  /// For diffusion: the tokens that are denoised together. By default those of the first mask's
  /// block_diffusion.
  std::optional<int64_t> block = {};
};

/// In `layer`, counted from 1, the state at `reader` takes in the state at `key`.
struct Hop {
  int64_t reader = 0;
  int64_t key = 0;
  int64_t layer = 0;
  int64_t head = 0;
};

struct Finding {
  std::string check;  // "future", "packing" or "padding"
  std::string message;
  int64_t batch_row = 0;
  int64_t positions = 0;  // how many have this fault
  std::vector<Hop> path;  // one with the fewest hops, from the position down to the token that it reaches
};

struct ReceptiveField {
  int64_t tokens = 0;  // that the last position reaches, its own included
  int64_t back = 0;    // the farthest that any position reaches
  int64_t ahead = 0;
};

/// Properties of one batch row that are no faults.
struct MaskFacts {
  std::vector<int64_t> empty_rows;              // in some head of some layer
  std::vector<int64_t> unseen_keys;             // in every head of every layer
  std::vector<ReceptiveField> receptive_field;  // after each layer
  /// A KV cache is exact at every cut from this one on, and at `exact_cuts` of the length - 1 inner ones.
  int64_t cache_exact_from = 0;
  int64_t exact_cuts = 0;
  /// The most keys that a layer's cache must hold at once, the newest included.
  int64_t cache_entries = 0;
};

struct MaskReport {
  std::vector<std::string> checked;  // the checks that ran
  std::vector<Finding> findings;
  std::vector<MaskFacts> facts;  // for each batch row

  bool ok() const { return findings.empty(); }
};

MaskReport check(std::span<const Mask> masks, const CheckOptions& options);

struct VisiblePair {
  int64_t batch_row = 0;
  int64_t head = 0;
  int64_t query = 0;
  int64_t key = 0;
};

struct Comparison {
  std::optional<VisiblePair> only_first;  // a pair that the first mask shows and the second hides
  std::optional<VisiblePair> only_second;

  /// What the first is to the second: "equal", "contains", "contained" or "different".
  std::string_view relation() const;
};

Comparison compare(const Mask& first, const Mask& second, int64_t length);

}  // namespace grille
