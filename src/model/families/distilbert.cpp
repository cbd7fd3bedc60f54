#include "model/families/families.h"

namespace grille {
namespace {

const TensorNames distilbert_names{
    .root = "distilbert.",
    .token_embedding = "embeddings.word_embeddings",
    .position_embedding = "embeddings.position_embeddings",
    .embedding_norm = "embeddings.LayerNorm",
    .layers = "transformer.layer.",
    .attention_norm = "sa_layer_norm",
    .query = "attention.q_lin",
    .key = "attention.k_lin",
    .value = "attention.v_lin",
    .attention_out = "attention.out_lin",
    .ffn_norm = "output_layer_norm",
    .up = "ffn.lin1",
    .down = "ffn.lin2",
    .final_norm = "transformer.LayerNorm",
    .head = {"vocab_projector", "vocab_projector.bias", "vocab_transform", "vocab_layer_norm"},
    .classifier = {.output = "classifier", .transform = "pre_classifier"},
    .buffers = {"position_ids"}};

Architecture read_distilbert(const io::KeyReader& options, const Observer& /*observer*/) {
  ModelConfig config{.vocab_size = options["vocab_size"].count(30522),
                     .width = options["dim"].count(768),
                     .layers = options["n_layers"].count(6),
                     .heads = options["n_heads"].count(12),
                     .ffn = options["hidden_dim"].count(3072),
                     .max_length = options["max_position_embeddings"].count(512),
                     .predicts = Predicts::masked};
  split_into_heads(config, options.source());
  // Sinusoids are stored as any other table of positions is.
  options.pass_over({"sinusoidal_pos_embds", "dropout", "attention_dropout", "qa_dropout",
                     "seq_classif_dropout", "tie_weights_"});
  const Activation activation = activation_of(options["activation"], "gelu");
  const ResidualSpec residual{{NormKind::layer, 1e-12}, NormPlace::after};
  const AttentionSpec attention{.mask = masks::full(), .qkv_bias = true, .output_bias = true};
  const FeedForwardSpec ffn{.activation = activation, .bias = true};
  return {.config = config,
          .names = &distilbert_names,
          .classes = {"DistilBert", "ForMaskedLM"},
          .norm = residual.norm,
          .embedding = {.positions = AbsolutePositions::learned, .has_norm = true},
          .layers = std::vector(config.layers, LayerSpec{attention, residual, ffn, residual}),
          .head = {options["tie_word_embeddings"].flag(true), activation},
          .classifier = ClassifierSpec{.activation = Activation::relu}};
}

}  // namespace

constinit const Family distilbert_family{"distilbert", read_distilbert};

}  // namespace grille
