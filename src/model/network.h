#pragma once

#include <span>
#include <vector>

#include "grille/model/model.h"
#include "grille/ops/projection.h"
#include "grille/ops/ragged_attention.h"
#include "model/architecture.h"
#include "model/weight_reader.h"

namespace grille {

/// Those of `RelativeAttention`. The biases are [1, heads * head_dim].
struct RelativeWeights {
  Weight content_bias;
  Weight position_bias;
  Weight segment_bias;
  Projection position;
  Weight segments;  // [2, heads * head_dim]
};

/// A part that the architecture lacks is empty.
struct Layer {
  Norm attention_norm;
  Projection query;
  Projection key;
  Projection value;
  Norm query_norm;  // over each head
  Norm key_norm;
  AttentionSetting attention;
  RelativeWeights relative;
  Projection attention_out;
  Norm ffn_norm;
  Projection gate;
  Projection up;
  Projection down;
};

/// An architecture with its weights, frozen or learning.
struct Network : Architecture {
  Projection token_embedding;
  Projection position_embedding;
  Projection segment_embedding;
  Projection prefix_embedding;
  Projection query_embedding;
  Norm first_norm;
  std::vector<Layer> layers;
  Norm final_norm;
  Projection head_transform;
  Norm head_norm;
  Projection head;
};

Network assemble(const Architecture& architecture, WeightReader& weights);

struct Dropout {
  double rate = 0;  // of the embeddings, and of each branch before it joins the residual
  double attention_rate = 0;
  std::span<const uint64_t> seeds;  // for each sequence, whose draws then do not depend on the batch
};

/// `Model::hidden`, on a tape.
Value forward(Tape& tape, const Network& network, std::span<const Sequence> batch,
              const Dropout& dropout = {});

}  // namespace grille
