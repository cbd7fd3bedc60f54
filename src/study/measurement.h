#pragma once

#include "grille/mask/mask.h"
#include "grille/study/study.h"
#include "grille/text/tokenizer.h"

namespace grille::study {

/// What one test finds in one model.
struct Measurement {
  std::map<std::string, Score> scores;
  std::string flaw;
  // Two can be compared only if these two agree, and their items paired only if the third does.
  std::string basis;                     // stands for what was scored
  std::string vocabulary;                // if the scores are for each token
  std::string cut;                       // how it was cut into items
  std::vector<double> loss_by_position;  // negative where nothing was scored
  std::vector<Grid> masks;
  std::vector<Grid> attention;
  std::vector<std::vector<Grid>> head_attention;
  std::vector<Sample> samples;
  double seconds = 0;
  int64_t visible_pairs = -1;  // negative if it was stored without
};

constexpr size_t sample_count = 3;
constexpr int64_t grid_side = 64;

/// From each item's 0 or 1.
Score accuracy_of(std::vector<double> hits);
/// The exponential of a mean, with its items by the delta method.
Score exponential_of(Score loss);

std::string token_basis(const Tokenizer& tokenizer);

/// Each different one.
std::vector<Grid> draw_masks(std::span<const Mask> masks, int64_t length, int64_t heads);

}  // namespace grille::study
