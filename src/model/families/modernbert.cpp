#include "model/families/families.h"

namespace grille {
namespace {

constexpr HeadNames modernbert_classifier{
    .output = "classifier", .transform = "head.dense", .norm = "head.norm"};

const TensorNames modernbert_names{.root = "model.",
                                   .token_embedding = "embeddings.tok_embeddings",
                                   .embedding_norm = "embeddings.norm",
                                   .layers = "layers.",
                                   .attention_norm = "attn_norm",
                                   .fused = "attn.Wqkv",
                                   .attention_out = "attn.Wo",
                                   .ffn_norm = "mlp_norm",
                                   .gate = "mlp.Wi",
                                   .up = "mlp.Wi",
                                   .down = "mlp.Wo",
                                   .final_norm = "final_norm",
                                   .head = {"decoder", "decoder.bias", "head.dense", "head.norm"},
                                   .classifier = modernbert_classifier,
                                   .tagger = modernbert_classifier};

AttentionSpec modernbert_attention(const io::KeyReader& options, bool is_local, const ModelConfig& config) {
  const int64_t reach = options["local_attention"].count(128) / 2;
  const bool bias = options["attention_bias"].flag(false);
  const double theta =
      is_local ? options["local_rope_theta"].positive(1e4) : options["global_rope_theta"].positive(1.6e5);
  return {.mask = is_local ? masks::band(reach, reach) : masks::full(),
          .positions = RelativePositions::rope,
          .rope_frequencies = rope_of_layer_type(options, is_local, true, theta, config),
          .qkv_bias = bias,
          .output_bias = bias};
}

Architecture read_modernbert(const io::KeyReader& options, const Observer& /*observer*/) {
  ModelConfig config{.vocab_size = options["vocab_size"].count(50368),
                     .width = options["hidden_size"].count(768),
                     .layers = options["num_hidden_layers"].count(22),
                     .heads = options["num_attention_heads"].count(12),
                     .ffn = options["intermediate_size"].count(1152),
                     .max_length = options["max_position_embeddings"].count(8192),
                     .predicts = Predicts::masked};
  split_into_heads(config, options.source());
  // transformers reads neither layer_norm_eps nor position_embedding_type, which published configs have.
  options.pass_over({"layer_norm_eps", "position_embedding_type", "attention_dropout", "embedding_dropout",
                     "mlp_dropout", "classifier_dropout", "cls_token_id", "sep_token_id",
                     "deterministic_flash_attn", "initializer_cutoff_factor", "reference_compile",
                     "repad_logits_with_grad", "sparse_prediction", "sparse_pred_ignore_index"});
  const ResidualSpec residual{
      {NormKind::layer, options["norm_eps"].positive(1e-5), options["norm_bias"].flag(false)}};
  const FeedForwardSpec ffn{activation_of(options["hidden_activation"], "gelu"), true,
                            options["mlp_bias"].flag(false)};
  const AttentionSpec global = modernbert_attention(options, false, config);
  const AttentionSpec local = modernbert_attention(options, true, config);
  if (options["rope_parameters"].is_given()) refuse_unread(options["rope_parameters"]);
  const int64_t period = options["global_attn_every_n_layers"].count(3);
  std::vector<LayerSpec> layers;
  for (const bool is_local :
       sliding_layers(options, config.layers, [&](int64_t layer) { return layer % period != 0; }))
    layers.push_back({is_local ? local : global, residual, ffn, residual});
  layers[0].attention_residual.norm.kind.reset();  // the embedding's norm serves it
  const Activation of_head = activation_of(options["classifier_activation"], "gelu");
  return {
      .config = config,
      .names = &modernbert_names,
      .classes = {"ModernBert", "ForMaskedLM"},
      .norm = residual.norm,
      .embedding = {.has_norm = true},
      .layers = std::move(layers),
      .head = {.tied = options["tie_word_embeddings"].flag(true),
               .activation = of_head,
               .transform_bias = options["classifier_bias"].flag(false),
               .output_bias = options["decoder_bias"].flag(true)},
      .classifier = ClassifierSpec{
          options["classifier_pooling"].choice("cls mean", false) ? Pooling::mean : Pooling::first, of_head}};
}

}  // namespace

constinit const Family modernbert_family{"modernbert", read_modernbert};

}  // namespace grille
