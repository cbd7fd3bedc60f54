#include <array>

#include "model/families/families.h"

namespace grille {
namespace {

// The first checkpoints call a norm's tensors gamma and beta.
std::string modern_bert_name(std::string name) {
  for (const auto& [old, modern] :
       {std::pair<std::string_view, std::string_view>{".gamma", ".weight"}, {".beta", ".bias"}}) {
    if (name.ends_with(old)) name.replace(name.size() - old.size(), old.size(), modern);
  }
  return name;
}

// A head has two names for its bias. Where it is not tied, transformers uses only the decoder's.
constexpr const char* bert_heads[] = {"cls.predictions.", "lm_head."};

TensorNames bert_names_with(std::string_view root, const HeadNames& head, const HeadNames& classifier) {
  return {.root = root,
          .token_embedding = "embeddings.word_embeddings",
          .position_embedding = "embeddings.position_embeddings",
          .segment_embedding = "embeddings.token_type_embeddings",
          .embedding_norm = "embeddings.LayerNorm",
          .layers = "encoder.layer.",
          .attention_norm = "attention.output.LayerNorm",
          .query = "attention.self.query",
          .key = "attention.self.key",
          .value = "attention.self.value",
          .attention_out = "attention.output.dense",
          .ffn_norm = "output.LayerNorm",
          .up = "intermediate.dense",
          .down = "output.dense",
          .final_norm = "encoder.LayerNorm",
          .head = head,
          .classifier = classifier,
          // Outside BERT's classifier, the pooler and its head only served next-sentence prediction.
          .buffers = {"position_ids", "token_type_ids", "pooler.dense.weight", "pooler.dense.bias",
                      "seq_relationship.weight", "seq_relationship.bias"},
          .from_stored = modernise_bert,
          .to_stored = store_bert};
}

const TensorNames bert_names =
    bert_names_with("bert.",
                    {"cls.predictions.decoder", "cls.predictions.bias", "cls.predictions.transform.dense",
                     "cls.predictions.transform.LayerNorm"},
                    {.output = "classifier", .transform = "bert.pooler.dense"});
const TensorNames roberta_names =
    bert_names_with("roberta.", {"lm_head.decoder", "lm_head.bias", "lm_head.dense", "lm_head.layer_norm"},
                    {.output = "classifier.out_proj", .transform = "classifier.dense"});

constexpr ConfigKey bert_keys[] = {{"width", "hidden_size"},
                                   {"layers", "num_hidden_layers"},
                                   {"heads", "num_attention_heads"},
                                   {"ffn", "intermediate_size"},
                                   {"max_length", "max_position_embeddings"},
                                   {"activation", "hidden_act"},
                                   {"dropout", "hidden_dropout_prob"},
                                   {"attention_dropout", "attention_probs_dropout_prob"}};

Architecture read_bert(const io::KeyReader& options, const Observer& /*observer*/) {
  const size_t type = options["model_type"].choice("bert roberta xlm-roberta camembert");
  const bool roberta = type > 0;
  const int64_t first_position = roberta ? options["pad_token_id"].count(1, 0) + 1 : 0;
  ModelConfig config{
      .vocab_size = options["vocab_size"].count(type == 1 ? 50265 : 30522),
      .width = options["hidden_size"].count(768),
      .layers = options["num_hidden_layers"].count(12),
      .heads = options["num_attention_heads"].count(12),
      .ffn = options["intermediate_size"].count(3072),
      .max_length = options["max_position_embeddings"].count(512, first_position + 1) - first_position,
      .predicts = Predicts::masked,
      .segments = options["type_vocab_size"].count(2)};
  split_into_heads(config, options.source());
  if (options["position_embedding_type"].text("absolute") != "absolute")
    options["position_embedding_type"].refuse_value();
  if (options["is_decoder"].flag(false)) options["is_decoder"].refuse_value();
  options.pass_over({"hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout",
                     "directionality", "pooler_fc_size", "pooler_num_attention_heads", "pooler_num_fc_layers",
                     "pooler_size_per_head", "pooler_type"});
  const Activation activation = activation_of(options["hidden_act"], "gelu");
  const ResidualSpec residual{{NormKind::layer, options["layer_norm_eps"].positive(1e-12)}, NormPlace::after};
  const AttentionSpec attention{.mask = masks::full(), .qkv_bias = true, .output_bias = true};
  const FeedForwardSpec ffn{.activation = activation, .bias = true};
  return {.config = config,
          .names = roberta ? &roberta_names : &bert_names,
          .classes = {std::array{"Bert", "Roberta", "XLMRoberta", "Camembert"}[type], "ForMaskedLM"},
          .norm = residual.norm,
          .embedding = {.positions = AbsolutePositions::learned,
                        .first_position = first_position,
                        .has_norm = true},
          .layers = std::vector(config.layers, LayerSpec{attention, residual, ffn, residual}),
          .head = {options["tie_word_embeddings"].flag(true), roberta ? Activation::gelu : activation},
          .classifier = ClassifierSpec()};
}

}  // namespace

void modernise_bert(io::TensorMap& tensors, const ModelConfig& /*config*/) {
  io::TensorMap renamed;
  for (auto& [name, tensor] : tensors) renamed[modern_bert_name(name)] = std::move(tensor);
  tensors = std::move(renamed);
  for (const std::string head : bert_heads) {
    if (auto own = tensors.extract(head + "decoder.bias")) tensors[head + "bias"] = std::move(own.mapped());
  }
}

void store_bert(io::TensorMap& tensors, const ModelConfig& /*config*/) {
  for (const std::string head : bert_heads) {
    if (tensors.contains(head + "decoder.weight")) tensors[head + "decoder.bias"] = tensors.at(head + "bias");
  }
}

constinit const Family bert_family{"bert roberta xlm-roberta camembert", read_bert, bert_keys};

}  // namespace grille
