#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/audit/subject.h"
#include "grille/core/observer.h"

/// Experiments that find mask faults in a model. Unlike the proofs of mask/check.h they see the whole model,
/// but only on the inputs that they try.
namespace grille::audit {

constexpr std::array<std::string_view, 8> check_names = {"future", "padding", "packing",  "cache",
                                                         "batch",  "nan",     "generate", "missing"};

struct Options {
  // Each of these is empty for all. One that is named and cannot be probed is an error.
  std::vector<std::string> checks;
  std::vector<std::string> modes;
  std::vector<std::string> calls;
  /// By default a short, a medium and a long one, as far as the model goes.
  std::vector<int64_t> lengths;
  std::string pad_side;  // "left" or "right"; empty for both
  /// Probes many more cut points, a length past 1,024, and every length in every mode.
  bool thorough = false;
  /// The largest difference that is no fault, in place of the limit that follows from the measured noise.
  std::optional<double> tolerance;
  uint64_t seed = 0;
};

/// An error is wrong under a call that the model documents or makes itself, or that the user makes. A hazard
/// is wrong under one that it never promised to honour.
enum class Severity { hazard, error };

std::string_view name_of(Severity severity);

struct Finding {
  std::string check;
  std::string message;
  std::string cause;               // the likely one
  std::vector<std::string> modes;  // that have it; the rest describes the first
  std::string call;
  std::vector<std::string> safe_calls;  // those that passed this check in every mode
  int64_t length = 0;
  Place output;
  /// The token that moves it. Where no token's contents do, the nearest pad or boundary.
  Place token;
  double size = 0;
  double noise = 0;
  std::string layer;  // the first that differs; empty if none could be watched
  std::string reproduce;
  Severity severity = Severity::error;
  std::vector<std::string> calls = {};  // all under which it has this cause
  std::string advice = {};              // what to change
  std::optional<int64_t> example = {};  // in a training set
  std::string part = {};                // the name of one of the subject's `parts`; empty for itself
};

/// The experiments of one kind in one mode.
struct Probe {
  std::string check;
  std::string mode;
  std::string call;
  std::string what;
  std::vector<int64_t> lengths;
  int64_t experiments = 0;
  double difference = 0;  // the largest
  double noise = 0;       // measured beside it; 0 if no difference called for that
  double limit = 0;       // above which it is a fault
  bool passed = true;
};

/// What each output depends on, measured by changing one token at a time.
struct DependencyMap {
  std::string mode;
  int64_t length = 0;
  // Each is [outputs, tokens].
  std::vector<float> sizes;
  std::vector<uint8_t> declared;  // some layer's mask shows the token
  std::vector<uint8_t> allowed;   // it can get there through the layers
  double limit = 0;
};

/// A row of a training batch, as text.
struct ShownRow {
  enum class Kind { context, target, pad, pad_target, boundary, gap };
  struct Piece {
    Kind kind = Kind::context;
    std::string text;
  };

  std::string title;
  std::vector<Piece> pieces;
};

struct Report {
  std::string subject;
  std::string declared;  // the masks, as text
  std::optional<int64_t> layers;
  std::vector<Finding> findings;  // errors first
  std::vector<Probe> probes;
  std::vector<Skipped> skipped;
  std::vector<DependencyMap> maps;  // of the first mode, and of any other that leaks
  /// What applies to the model and was asked for, but could not be probed at all. `skipped` says why.
  std::vector<std::string> unprobed = {};
  // Of a training set-up.
  std::string setting = {};
  std::vector<ShownRow> rows = {};

  bool ok() const { return findings.empty(); }
  /// Whether a finding has at least this severity, or, if `strict`, something is unprobed.
  bool fails(Severity least = Severity::hazard, bool strict = false) const;
};

Report run(Subject& subject, const Options& options = {}, const Observer& observer = {});

}  // namespace grille::audit
