#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "grille/core/error.h"
#include "grille/core/tensor.h"
#include "grille/core/token.h"
#include "grille/model/config.h"

/// A model seen as a function from tokens to outputs.
namespace grille::audit {

struct Place {
  static constexpr int64_t pooled = -1;  // the position of a row's pooled output

  int64_t row = 0;
  int64_t position = 0;

  bool operator==(const Place&) const = default;
};

/// One run. At most one of `documents`, `chunks` and `prompt` is given, and `keep` beside it only to a call
/// that `takes_pads`.
struct Input {
  int64_t batch = 1;
  int64_t length = 0;
  std::vector<Token> tokens;  // [batch, length]
  std::string mode;
  std::string call;           // how the model learns of `keep` or `documents`
  std::vector<uint8_t> keep;  // [batch, length]: 0 for a pad
  std::vector<int64_t>
      documents;                // the lengths of those packed in row 0; each later row starts one further on
  std::vector<int64_t> chunks;  // the lengths of the pieces that go through the cache
  uint64_t seed = 0;            // of dropout
  std::optional<Place> watch;   // asks for the layers' states here
  bool gradient = false;        // asks whether the gradient of the real tokens' outputs is finite

  std::vector<int64_t> blanks;  // for a masked model: the positions to replace by [MASK]
  std::vector<int64_t> ranks;   // for a permutation model: asks for its targets under this order
  /// Asks for the logits that `generate` computes when it is made to follow the tokens after this many. The
  /// other outputs are not read.
  int64_t prompt = 0;

  std::vector<int64_t> documents_of(int64_t row) const {
    std::vector<int64_t> own = documents;
    if (!own.empty()) std::ranges::rotate(own, own.begin() + row % std::ssize(own));
    return own;
  }
  bool operator==(const Input&) const = default;
};

struct LayerState {
  std::string name;
  std::vector<float> values;
};

/// At least one of the tensors is defined.
struct Outputs {
  Tensor tokens;                   // f32 [batch, length, features]
  Tensor pooled;                   // f32 [batch, features]
  std::vector<LayerState> layers;  // in the order in which they ran
  bool gradient_is_finite = true;
};

/// An input that the model does not take. The audit lists it and goes on.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// One way to tell a model about pads or documents, or another cache than its own.
struct Call {
  std::string check;  // "padding", "packing" or "cache"
  std::string name;
  std::string description;
  bool reads_pad_token = false;  // pads are known by their token, so their contents cannot change
  /// A fault under a call that the model never promised to honour is a hazard, and no error.
  bool is_promised = true;
  bool promises_left_pads = true;
  bool takes_pads = false;                         // beside its documents or its cache
  std::vector<std::string> unpromised_modes = {};  // of a cache
};

/// Something that could not be probed.
struct Skipped {
  std::string check;  // empty for all
  std::string mode;   // likewise
  std::string reason;

  bool operator==(const Skipped&) const = default;
};

struct Description {
  std::string name;
  int64_t vocab_size = 0;
  std::vector<Token> special_tokens;  // never used as ordinary ones
  std::optional<Token> pad;
  std::optional<int64_t> max_length;
  /// What it is declared to run under; they repeat over the layers.
  std::vector<Mask> masks;
  /// If unknown, whatever any number of layers would let through is allowed.
  std::optional<int64_t> layers;
  /// Its back ends and states. The first is probed the most.
  std::vector<std::string> modes = {"default"};
  std::vector<Call> calls;
  bool has_cache = false;
  double epsilon = 0x1p-23;  // of its coarsest arithmetic
  bool routed = false;       // it has experts, so a token's rounding depends on the other tokens
  bool is_large = false;     // a run is dear, so fewer are made unless the audit is thorough
  std::vector<Skipped> skipped;
  Predicts predicts = Predicts::next_token;
  bool targets_read_all = false;           // only the order hides tokens from a permutation model
  bool promises_masks = true;              // they were declared, or are its own, and not just the default
  std::vector<std::string> unprobed = {};  // the checks that apply to it, but have no way in
  /// What it promises to see, as one mask for each layer. `masks` is the most that it may see.
  std::vector<Mask> least_masks = {};
  std::vector<std::string> generating_modes = {};
  bool cache_takes_pads = false;
  bool pooled_is_decoders = false;  // it is an encoder, and its decoder's outputs stand as the pooled one
};

/// Two outputs that should be equal: one of the first input, and one of the second.
struct Match {
  Place first;
  Place second;
};

class Subject {
 public:
  virtual ~Subject() = default;
  virtual const Description& description() const = 0;
  virtual Outputs run(const Input& input) = 0;
  /// A few lines that print the difference between two outputs.
  virtual std::string reproduce(const Input& first, const Input& second, const Match& match) const = 0;
  /// Other ways into the same model, such as its encoder's input. Each is probed in turn.
  virtual std::vector<Subject*> parts() { return {}; }
};

}  // namespace grille::audit
