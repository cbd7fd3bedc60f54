#include "offered/model/blueprint.h"

#include "model/adapters/adapter.h"
#include "model/families/families.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "offered/io/weight_files.h"

namespace grille {
namespace {

// transformers always writes its version. grille writes none, but always these three.
bool is_written_by_grille(const nlohmann::json& config) {
  return !config.contains("transformers_version") && config.contains("eos_token_id") &&
         config.contains("tie_word_embeddings") && config.value("dtype", nlohmann::json()) == "float32";
}

// A class that is not implemented stays in the config, which is then refused by its name.
void read_label_head(const io::KeyReader& options, const std::string& class_name, Blueprint& model) {
  const Architecture family = read_family(options, {});
  const std::optional<ClassifierSpec>& classifier = family.classifier;
  const bool tags = class_name.ends_with("ForTokenClassification");
  if (!tags && !class_name.ends_with("ForSequenceClassification")) return;
  if (!classifier && (tags || family.config.predicts != Predicts::next_token)) return;
  model.changes["labels"] = labels_of(options);
  if (!tags && options["problem_type"].choice(problem_types, Problem::single_label) != Problem::single_label)
    model.changes["problem"] = options["problem_type"].text();
  if (classifier)
    model.changes.update(
        {{"family_head", true}, {"pooling", name_of(tags ? Pooling::none : classifier->pooling)}});
  model.skips_pads = options[skips_pads_key].flag(!is_written_by_grille(model.base));
  for (const char* key : {"architectures", "id2label", "label2id", "num_labels", skips_pads_key})
    model.base.erase(key);
  if (model.changes.contains("problem")) model.base.erase("problem_type");
}

void read_config(const io::ModelFiles& files, Blueprint& model) {
  const io::KeyReader options(files.require("config.json"));
  model.config_file = options.source();
  model.base = options.json();
  model.is_adapter_base = options["model_type"].text() != "grille";
  const std::vector<std::string> classes = options["architectures"].list<std::string>();
  if (!model.is_adapter_base) {
    if (options["format"].count() > model_format)
      options["format"].refuse_value("A later version of grille wrote it.");
    for (const auto& [key, part] : {std::pair{"base", &model.base}, {"changes", &model.changes}}) {
      if (!options[key].is_object()) options[key].refuse("must be an object");
      *part = options[key].json();
    }
    refuse_unread(options);
    model.skips_pads = false;
  } else if (classes.size() == 1 && classes[0].ends_with("Classification")) {
    read_label_head(options, classes[0], model);
  }
  model.stop_tokens = tokens_of(io::KeyReader(model.base, model.config_file)["eos_token_id"]);
  read_generation_config(files, model);
}

// A checkpoint of the model without its head leaves out the root.
template <class Map>
void add_root(Map& tensors, std::string_view root) {
  Map rooted;
  for (auto& [name, tensor] : tensors)
    rooted[name.starts_with("lm_head.") ? name : std::string(root) + name] = std::move(tensor);
  tensors = std::move(rooted);
}

}  // namespace

std::string_view name_of(Pooling pooling) {
  return io::split(poolings, ' ')[static_cast<size_t>(pooling)];
}

void drop_label_weights(Blueprint& blueprint) {
  const Architecture model = architecture_of(blueprint);
  const HeadNames& names = model.names->label_head(model.config.pooling);
  for (const char* end : {".weight", ".bias"})
    blueprint.weights.tensors.erase(
        fmt::format("{}{}", model.config.has_family_head ? names.output : "score", end));
}

void read_generation_config(const io::ModelFiles& files, Blueprint& model) {
  const auto path = files.find("generation_config.json");
  if (!path) return;
  const io::KeyReader settings(*path);
  model.generation_config = settings.json();
  if (std::vector<Token> own = tokens_of(settings["eos_token_id"]); !own.empty())
    model.stop_tokens = std::move(own);
}

Blueprint read_blueprint(const std::string& source, const Observer& observer) {
  if (is_regular_file(io::quiet_status(source))) {
    if (source.ends_with(".safetensors") || source.ends_with(".json"))
      fail("{}: this is one part of a model. Name the folder that holds it and config.json.", source);
    return read_llama2c_blueprint(source);
  }
  const io::ModelFiles files(source, observer);
  if (!files.find("config.json") && files.find("adapter_config.json"))
    return read_adapter_blueprint(files, {}, observer);
  Blueprint model{.source = files.name()};
  read_config(files, model);
  const Architecture architecture = architecture_of(model, observer);
  const TensorNames& names = *architecture.names;
  if (files.find("adapter_config.json"))
    fail("{}: it holds both a model and an adapter_config.json. Keep the adapter in a folder of its own.",
         files.name());
  model.weights =
      model.is_adapter_base ? io::read_weights(files) : io::read_safetensors(files.require(own_weights_file));
  if (model.weights.tensors.contains(fmt::format("{}.weight", names.token_embedding))) {
    add_root(model.weights.tensors, names.root);
    add_root(model.weights.unsupported, names.root);
  }
  if (names.from_stored != nullptr) names.from_stored(model.weights.tensors, architecture.config);
  return model;
}

}  // namespace grille
