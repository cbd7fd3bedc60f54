// Reads the modules of a sentence-transformers folder.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/loading/config_options.h"
#include "model/loading/weight_reader.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "offered/io/weight_files.h"
#include "offered/model/sentence_head.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// One module's folder.
struct ModuleFiles {
  io::KeyReader config() const { return io::KeyReader(files.require(folder + "config.json")); }
  WeightReader weights() const {
    const auto path = files.find(folder + "model.safetensors");
    return {path ? io::read_safetensors(*path)
                 : io::read_torch_state(files.require(folder + "pytorch_model.bin")),
            files.name() + "/" + folder};
  }

  const io::ModelFiles& files;
  std::string folder;  // with its slash
};

void check_reads_vector(const io::KeyReader& options) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (options[key].text("sentence_embedding") != "sentence_embedding") options[key].refuse_value();
  }
}

/// A step of one operation on a tape that does not record.
std::function<Tensor(Tensor)> step_of(std::function<Value(Tape&, const Value&)> operation) {
  return [operation = std::move(operation)](Tensor rows) {
    Tape tape;
    const Value in = tape.variable(rows.extent(0), rows.extent(1));
    copy_rows(in->value.view, matrix_of(rows));
    const Value out = operation(tape, in);
    Tensor result = Tensor::empty({out->rows(), out->columns()});
    copy_rows(matrix_of(result), out->value.view);
    return result;
  };
}

void read_transformer(const io::ModelFiles& files, SentenceHead& head) {
  const auto path = files.find("sentence_bert_config.json");
  if (!path) return;
  const io::KeyReader options(*path);
  if (!options["max_seq_length"].is_null()) head.length = options["max_seq_length"].count();
  head.lowercases = options["do_lower_case"].flag(false);
  if (options["transformer_task"].text("feature-extraction") != "feature-extraction")
    options["transformer_task"].refuse_value();
  if (options["module_output_name"].text("token_embeddings") != "token_embeddings")
    options["module_output_name"].refuse_value();
  if (const io::KeyReader kinds = options["modality_config"]; kinds.is_given()) {
    if (kinds["text"]["method_output_name"].text("last_hidden_state") != "last_hidden_state")
      kinds["text"].refuse_value();
    if (kinds["message"].is_given())
      kinds["message"].refuse_value("It would put each text into a chat template.");
  }
  options.pass_over({"unpad_inputs"});
  refuse_unread(options);
}

void read_pooling(const ModuleFiles& module, SentenceHead& head) {
  const io::KeyReader options = module.config();
  for (const io::KeyReader& name : options["pooling_mode"].one_or_many())
    head.poolings.push_back(
        name.choice("cls max mean mean_sqrt_len_tokens weightedmean lasttoken", SentencePooling::mean));
  const bool is_named = !head.poolings.empty();
  const std::vector<std::string_view> older =
      io::split("cls_token max_tokens mean_tokens mean_sqrt_len_tokens weightedmean_tokens lasttoken", ' ');
  for (size_t index = 0; index < older.size(); ++index) {
    if (options[fmt::format("pooling_mode_{}", older[index])].flag(false) && !is_named)
      head.poolings.push_back(static_cast<SentencePooling>(index));
  }
  if (head.poolings.empty()) head.poolings = {SentencePooling::mean};
  head.pools_prompt = options["include_prompt"].flag(true);
  head.width *= std::ssize(head.poolings);
  options.allow_only({"word_embedding_dimension", "embedding_dimension"});
}

std::optional<Activation> torch_activation(const io::KeyReader& name) {
  const std::string_view path = name.text("torch.nn.Tanh");
  const std::string_view own = path.starts_with("torch.") ? path.substr(path.rfind('.') + 1) : "";
  if (own == "Identity") return std::nullopt;
  constexpr std::pair<std::string_view, Activation> known[] = {{"Tanh", Activation::tanh},
                                                               {"ReLU", Activation::relu},
                                                               {"GELU", Activation::gelu},
                                                               {"SiLU", Activation::silu}};
  for (const auto& [spelling, activation] : known) {
    if (own == spelling) return activation;
  }
  name.refuse_value("The activations are Identity, Tanh, ReLU, GELU and SiLU.");
}

void read_dense(const ModuleFiles& module, SentenceHead& head) {
  const io::KeyReader options = module.config();
  check_reads_vector(options);
  const int64_t inputs = options["in_features"].integer(head.width, head.width);
  head.width = options["out_features"].count();
  WeightReader weights = module.weights();
  const DensePtr dense = weights.dense({"linear", head.width, inputs, options["bias"].flag(true)});
  const bool adds = options["use_residual"].flag(false);
  const DensePtr residual =
      adds && inputs != head.width ? weights.dense({"residual", head.width, inputs}) : nullptr;
  head.steps.push_back(step_of(
      [=, activation = torch_activation(options["activation_function"])](Tape& tape, const Value& in) {
        Value out = project(tape, in, dense);
        if (activation) out = activate(tape, *activation, out);
        return adds ? add(tape, out, residual ? project(tape, in, residual) : in) : out;
      }));
  weights.finish();
  options.allow_only();
}

void read_layer_norm(const ModuleFiles& module, SentenceHead& head) {
  WeightReader weights = module.weights();
  const Norm norm{NormKind::layer, 1e-5F, weights.small("norm.weight", {head.width}, {}),
                  weights.small("norm.bias", {head.width}, {})};
  head.steps.push_back(step_of([norm](Tape& tape, const Value& in) { return normalize(tape, in, norm); }));
  weights.finish();
}

void read_module(const io::ModelFiles& files, const io::KeyReader& entry, bool is_first, SentenceHead& head) {
  const std::string_view type = entry["type"].text();
  const std::string_view kind =
      type.starts_with("sentence_transformers.") ? type.substr(type.rfind('.') + 1) : "";
  const std::string_view folder = entry["path"].text("");
  const ModuleFiles module{files, folder.empty() ? "" : fmt::format("{}/", folder)};
  if (!io::is_one_of(kind, "Transformer Pooling Dense LayerNorm Normalize Dropout"))
    entry["type"].refuse_value(
        "The modules are Transformer, Pooling, Dense, LayerNorm, Normalize and Dropout.");
  if ((kind == "Transformer") != is_first || (!is_first && (kind == "Pooling") != head.poolings.empty()))
    entry["type"].refuse("is out of place: one Transformer comes first, and then one Pooling");
  if (is_first && !folder.empty()) entry["path"].refuse_value("The model must lie in the folder itself.");
  if (kind == "Transformer") read_transformer(files, head);
  if (kind == "Pooling") read_pooling(module, head);
  if (kind == "Dense") read_dense(module, head);
  if (kind == "LayerNorm") read_layer_norm(module, head);
  if (kind != "Normalize") return;
  if (files.find(module.folder + "config.json")) check_reads_vector(module.config());
  head.steps.emplace_back(to_unit_rows);
}

void read_prompts(const io::ModelFiles& files, SentenceHead& head) {
  const auto path = files.find("config_sentence_transformers.json");
  if (!path) return;
  const io::KeyReader options(*path);
  if (options["model_type"].text("SentenceTransformer") != "SentenceTransformer")
    options["model_type"].refuse_value("embed takes a SentenceTransformer.");
  for (const io::KeyReader& prompt :
       options["prompts"].is_given() ? options["prompts"].members() : std::vector<io::KeyReader>())
    head.prompts.emplace(prompt.key(), prompt.text(""));
  head.default_prompt = options["default_prompt_name"].text("");
  head.width = std::min(head.width, options["truncate_dim"].count(head.width));
}

}  // namespace

SentenceHead read_sentence_head(const std::string& source, const ModelConfig& config,
                                const Observer& observer) {
  SentenceHead head{.width = config.width};
  const bool is_folder = !is_regular_file(io::quiet_status(source));
  const auto list = is_folder ? io::ModelFiles(source, observer).find("modules.json") : std::nullopt;
  if (!list) {
    const auto file = is_folder ? io::ModelFiles(source, observer).find("config.json") : std::nullopt;
    const std::vector<std::string> classes =
        file ? io::KeyReader(*file)["architectures"].list<std::string>() : std::vector<std::string>();
    head.poolings = {!classes.empty() && classes[0].ends_with("ForCausalLM") ? SentencePooling::last
                                                                             : SentencePooling::mean};
    return head;
  }
  const io::ModelFiles files(source, observer);
  head.is_stated = true;
  const io::KeyReader modules(*list);
  bool is_first = true;
  for (const io::KeyReader& entry : modules.items())
    read_module(files, entry, std::exchange(is_first, false), head);
  if (head.poolings.empty()) modules.refuse("has no Pooling, so it gives no vector for a text");
  read_prompts(files, head);
  return head;
}

}  // namespace grille
