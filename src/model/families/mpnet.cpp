// MPNet: RoBERTa's layers, with T5's bias beside the table of positions.

#include "model/blocks/positions.h"
#include "model/families/families.h"

namespace grille {
namespace {

const TensorNames mpnet_names{
    .root = "mpnet.",
    .token_embedding = "embeddings.word_embeddings",
    .position_embedding = "embeddings.position_embeddings",
    .embedding_norm = "embeddings.LayerNorm",
    .layers = "encoder.layer.",
    .attention_norm = "attention.LayerNorm",
    .query = "attention.attn.q",
    .key = "attention.attn.k",
    .value = "attention.attn.v",
    .attention_out = "attention.attn.o",
    .ffn_norm = "output.LayerNorm",
    .up = "intermediate.dense",
    .down = "output.dense",
    .final_norm = "encoder.LayerNorm",
    .relative_bias = "encoder.relative_attention_bias",
    .head = {"lm_head.decoder", "lm_head.bias", "lm_head.dense", "lm_head.layer_norm"},
    .classifier = {.output = "classifier.out_proj", .transform = "classifier.dense"},
    .buffers = {"position_ids", "pooler.dense.weight", "pooler.dense.bias"},
    .from_stored = modernise_bert,
    .to_stored = store_bert};

Architecture read_mpnet(const io::KeyReader& options, const Observer& /*observer*/) {
  constexpr int64_t first_position = 2;  // whatever its pad token is
  ModelConfig config{
      .vocab_size = options["vocab_size"].count(30527),
      .width = options["hidden_size"].count(768),
      .layers = options["num_hidden_layers"].count(12),
      .heads = options["num_attention_heads"].count(12),
      .ffn = options["intermediate_size"].count(3072),
      .max_length = options["max_position_embeddings"].count(512, first_position + 1) - first_position,
      .predicts = Predicts::masked};
  split_into_heads(config, options.source());
  if (options["relative_attention_num_buckets"].count(t5_bucket_count) != t5_bucket_count)
    options["relative_attention_num_buckets"].refuse_value();
  options.pass_over({"hidden_dropout_prob", "attention_probs_dropout_prob"});
  const ResidualSpec residual{{NormKind::layer, options["layer_norm_eps"].positive(1e-12)}, NormPlace::after};
  const AttentionSpec attention{.mask = masks::full(),
                                .positions = RelativePositions::t5,
                                .t5_bidirectional = true,
                                .qkv_bias = true,
                                .output_bias = true};
  const FeedForwardSpec ffn{.activation = activation_of(options["hidden_act"], "gelu"), .bias = true};
  return {.config = config,
          .names = &mpnet_names,
          .classes = {"MPNet", "ForMaskedLM"},
          .norm = residual.norm,
          .embedding = {.positions = AbsolutePositions::learned,
                        .first_position = first_position,
                        .has_norm = true},
          .layers = std::vector(config.layers, LayerSpec{attention, residual, ffn, residual}),
          .head = {options["tie_word_embeddings"].flag(true), Activation::gelu},
          .classifier = ClassifierSpec()};
}

}  // namespace

constinit const Family mpnet_family{"mpnet", read_mpnet};

}  // namespace grille
