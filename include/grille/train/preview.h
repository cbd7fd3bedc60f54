#pragma once

#include <string>
#include <vector>

#include "grille/core/observer.h"
#include "grille/core/token.h"
#include "grille/mask/mask.h"
#include "grille/train/recipe.h"

namespace grille::train {

struct ExamplePreview {
  struct Part {
    std::string text;
    bool is_target = false;
  };

  std::vector<Token> tokens;  // those that are read, and for next tokens the last target
  std::vector<bool> is_target;
  std::vector<Part> parts;             // the same as text
  std::vector<std::string> predicted;  // the labels, or the tokens behind the blanks
  std::vector<Mask> masks;             // of the layers
  int64_t length = 0;                  // the tokens that are read
};

struct Preview {
  int64_t documents = 0;
  int64_t tokens = 0;
  int64_t steps = 0;
  std::vector<ExamplePreview> examples;
};

/// Makes all of a run's checks, and gives the first `count` examples of its data. It trains nothing.
Preview preview(const Recipe& recipe, int64_t count = 3, const Observer& observer = {});

}  // namespace grille::train
