#include "grille/mask/masks.h"
#include "model/families.h"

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

TensorNames bert_names_with(std::string_view root, const HeadNames& head) {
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
          // The pooler and its head only served next-sentence prediction.
          .buffers = {"position_ids", "token_type_ids", "pooler.dense.weight", "pooler.dense.bias",
                      "seq_relationship.weight", "seq_relationship.bias"},
          .from_stored = modernise_bert,
          .to_stored = store_bert};
}

const TensorNames bert_names =
    bert_names_with("bert.", {"cls.predictions.decoder", "cls.predictions.bias",
                              "cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm"});
const TensorNames roberta_names =
    bert_names_with("roberta.", {"lm_head.decoder", "lm_head.bias", "lm_head.dense", "lm_head.layer_norm"});

constexpr Spelling bert_keys[] = {{"width", "hidden_size"},
                                  {"layers", "num_hidden_layers"},
                                  {"heads", "num_attention_heads"},
                                  {"ffn", "intermediate_size"},
                                  {"max_length", "max_position_embeddings"},
                                  {"activation", "hidden_act"},
                                  {"dropout", "hidden_dropout_prob"},
                                  {"attention_dropout", "attention_probs_dropout_prob"}};

}  // namespace

constinit const std::span<const Spelling> bert_spellings = bert_keys;

Architecture read_bert(ConfigReader& options, const std::string& family) {
  const bool roberta = family == "roberta";
  const int64_t first_position = roberta ? options.count("pad_token_id", 1, 0) + 1 : 0;
  ModelConfig config{
      .family = family,
      .vocab_size = options.count("vocab_size", roberta ? 50265 : 30522),
      .width = options.count("hidden_size", 768),
      .layers = options.count("num_hidden_layers", 12),
      .heads = options.count("num_attention_heads", 12),
      .ffn = options.count("intermediate_size", 3072),
      .max_length = options.count("max_position_embeddings", 512, first_position + 1) - first_position,
      .predicts = Predicts::masked,
      .segments = options.count("type_vocab_size", 2)};
  split_into_heads(config, options.file());
  config.masks.assign(config.layers, masks::full());
  if (options.text("position_embedding_type", "absolute") != "absolute")
    options.refuse("position_embedding_type");
  if (options.flag("is_decoder", false)) options.refuse("is_decoder");
  options.pass_over({"hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout",
                     "directionality", "pooler_fc_size", "pooler_num_attention_heads", "pooler_num_fc_layers",
                     "pooler_size_per_head", "pooler_type"});
  const Activation activation = options.activation("hidden_act", "gelu");
  return {.config = config,
          .names = roberta ? &roberta_names : &bert_names,
          .class_prefix = roberta ? "Roberta" : "Bert",
          .class_suffix = "ForMaskedLM",
          .positions = PositionKind::learned,
          .first_position = first_position,
          .embedding_norm = true,
          .norm = NormKind::layer,
          .norm_after = true,
          .epsilon = options.number("layer_norm_eps", 1e-12),
          .qkv_bias = true,
          .output_bias = true,
          .activation = activation,
          .ffn_bias = true,
          .head_activation = roberta ? Activation::gelu : activation,
          .tied = options.flag("tie_word_embeddings", true)};
}

}  // namespace grille
