#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "grille/audit/subject.h"
#include "grille/core/random.h"

namespace grille::audit {

/// Makes inputs for one mode of a model, and runs them.
class Runner {
 public:
  Runner(Subject& subject, std::string mode, uint64_t seed);

  Subject& subject() const { return subject_; }
  const Description& description() const { return subject_.description(); }
  const std::string& mode() const { return mode_; }

  /// The same ordinary tokens each time, and others in each row.
  Input input(int64_t length, int64_t batch = 1) const;
  /// With other tokens at `count` places from the index `first` on.
  Input changed(Input input, int64_t first, int64_t count);
  /// With each ordinary token replaced by the one `steps` further.
  Input relabelled(Input input, int64_t steps) const;
  Token pad() const;

  /// Remembers the last results.
  Outputs run(const Input& input);
  Outputs run_again(const Input& input);

 private:
  Token shifted(Token token, int64_t steps) const;

  Subject& subject_;
  std::string mode_;
  uint64_t seed_;
  Random random_;
  std::vector<Token> ordinary_;  // ascending
  std::deque<std::pair<Input, Outputs>> recent_;
};

/// One row of an input, alone.
Input row_of(const Input& input, int64_t row);

}  // namespace grille::audit
