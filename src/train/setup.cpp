#include "train/setup.h"

#include <algorithm>
#include <set>

#include "grille/core/random.h"
#include "grille/io/file.h"
#include "grille/mask/cache.h"
#include "grille/ops/score_terms.h"
#include "grille/text/chat.h"
#include "offered/io/digest.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "train/data/cached_text.h"
#include "train/data/corpus.h"
#include "train/objectives/answers.h"
#include "train/recipe/keys.h"
#include "train/recipe/to_blueprint.h"

namespace grille::train {
namespace {

using nlohmann::json;

void warn_of_like_labels(const std::vector<std::string>& labels, const Observer& observer) {
  std::map<std::string, std::string> seen;
  for (const std::string& label : labels) {
    if (const auto [twin, is_new] = seen.emplace(io::loose_form(label), label); !is_new)
      observer.warn(
          fmt::format("the labels {} and {} count as two. To join them, list the labels in data.labels.",
                      io::quote(twin->second), io::quote(label)));
  }
}

std::set<std::string> loose_forms(const std::vector<std::string>& labels) {
  std::set<std::string> forms;
  for (const std::string& label : labels) forms.insert(io::loose_form(label));
  return forms;
}

// Stored under the generic class, a tokenizer would not give transformers the segments of a pair, nor cut a
// text.
void fit_to_encoder(TokenizerFiles& files, const ModelConfig& model) {
  const auto file = files.find("tokenizer_config.json");
  if (file == files.end()) return;
  json config = json::parse(file->second);
  if (model.bounded && config.value("model_max_length", 1e30) > static_cast<double>(model.max_length))
    config["model_max_length"] = model.max_length;
  if (model.segments > 1) config["model_input_names"] = {"input_ids", "token_type_ids", "attention_mask"};
  file->second = config.dump(2) + '\n';
}

/// Those of the recipe, else of a pretrained head that knows all that are `in_data`, else those.
io::Labels choose_labels(const Recipe& recipe, const ModelConfig& model, Problem problem,
                         const std::function<std::vector<std::string>()>& in_data) {
  if (!has_labels(recipe)) return {};
  if (problem == Problem::regression)
    return {model.problem == problem && model.labels.size() == 1 ? model.labels
                                                                 : std::vector<std::string>{"score"}};
  io::Labels labels{recipe.data.labels, recipe.data.label_values};
  if (labels.names.empty() && !labels.values.empty()) {
    if (model.labels.empty())
      io::fail_in(recipe.source, "data.label_values applies only with data.labels, or to a pretrained head.");
    labels.names = model.labels;
  }
  if (labels.names.empty()) {
    labels.names = in_data();
    const std::set<std::string> needed = loose_forms(labels.names);
    if (std::ranges::includes(loose_forms(model.labels), needed) ||
        std::ranges::includes(loose_forms(model.label_values), needed))
      labels.names = model.labels;
  }
  if (labels.names == model.labels) labels.trained_values = model.label_values;
  return labels;
}

}  // namespace

Setup::Setup(const Recipe& given, const Observer& observer, Past own_past)
    : recipe(given), objective(objective_of(recipe, observer)), past(own_past) {
  const Cache cache(recipe.data.cache);
  const std::string train_path = recipe.data.train.value_or("train");
  const auto seed = static_cast<uint64_t>(*recipe.seed);
  const Text valid_path = recipe.data.synthetic ? fmt::format("valid {}", seed) : recipe.data.valid;
  const std::string train_key = text_key(recipe, train_path);
  const std::string valid_key = valid_path ? text_key(recipe, *valid_path) : "";
  std::optional<Blueprint> blueprint;
  if (recipe.model.from) blueprint = read_blueprint(*recipe.model.from, observer);
  const std::filesystem::path folder = tokenizer_folder(recipe, *objective, train_key, cache, observer);
  for (const auto& file : std::filesystem::directory_iterator(folder))
    tokenizer_files[file.path().filename()] = io::read_file(file);
  tokenizer = Tokenizer::load(folder);

  const int64_t made_for =
      blueprint ? architecture_of(*blueprint).config.max_length : recipe.model.max_length.value_or(256);
  length = recipe.data.length.value_or(objective->pooling() ? made_for : std::min<int64_t>(made_for, 512));
  if (!blueprint) blueprint = blueprint_for(recipe, *tokenizer, length);
  if (!recipe.model.from || recipe.data.tokenizer) name_special_tokens(*blueprint, tokenizer->special());
  change_objective(recipe, *tokenizer, *blueprint);
  change_attention(recipe, length, blueprint->changes);
  const Architecture planned = architecture_of(*blueprint);
  const ModelConfig& config = planned.config;
  if (config.bounded && length > config.max_length)
    io::fail_in(recipe.source, "data.length is {}, but the model or its mask has only {} positions.", length,
                config.max_length);
  if ((recipe.data.tokenizer || !recipe.model.from) && tokenizer->vocab_size() > config.vocab_size)
    io::fail_in(recipe.source, "the tokenizer has {} tokens but the model has {}.", tokenizer->vocab_size(),
                config.vocab_size);
  if (recipe.model.from && tokenizer->vocab_size() < config.vocab_size * 9 / 10)
    observer.warn(fmt::format("the tokenizer has only {} tokens and the model has {}. Is it the model's own?",
                              tokenizer->vocab_size(), config.vocab_size));
  const AttentionSpec& attention = planned.layers[0].attention;
  if (recipe.permutation.memory > 0 && (attention.positions != RelativePositions::transformer_xl ||
                                        planned.queries_read_final || config.prefix_tokens > 0))
    io::fail_in(recipe.source,
                "permutation.memory needs the family xlnet, and takes no model.positions, "
                "model.prefix_tokens or final permutation.query_reads.");
  if (fills_blanks(recipe) && attention.positions == RelativePositions::none &&
      planned.embedding.positions == AbsolutePositions::none)
    observer.warn("without positions, the model cannot tell one blank from another.");
  const Extent extent{length, length, 1, config.heads};
  for (const Mask& own : config.masks) {
    if (own.follows_prompt() && recipe.objective != "next_token")
      io::fail_in(
          recipe.source,
          "the mask {} follows the prompt, which only the objective next_token has. Set another mask.",
          own.to_string());
    const Mask mask = own.for_prompt(length / 2);
    if (attention.horizon > 0)
      TokenTerms({.stablemask = StableMask{attention.horizon, attention.gamma}}, mask,
                 extent);  // NOLINT(bugprone-unused-raii): it checks
    if (!recipe.model.from && attention.positions == RelativePositions::t5 && find_later_key(mask, extent))
      blueprint->changes["t5_bidirectional"] = true;
  }

  const std::optional<LabelHead> head =
      choose_head(recipe, objective->pooling(), planned, past.has_linear_head);
  objective->head = head.value_or(LabelHead());
  if (recipe.data.pair_column || (head && head->is_familys)) fit_to_encoder(tokenizer_files, config);
  // What the head changes in a corpus.
  std::string head_key = recipe.data.pair_column.value_or("");
  if (head && head->problem != Problem::single_label)
    head_key += io::split(problem_types, ' ')[static_cast<size_t>(head->problem)];
  if (head && head->is_familys && head->pooling == Pooling::none) head_key += "first tokens";

  std::set<std::string> said;
  const Observer once{observer.on_progress,
                      [&](const std::string& message) {
                        if (said.insert(message).second) observer.warn(message);
                      },
                      observer.spelling};
  const auto corpus_of = [&](const std::string& path, const std::string& key, const io::Labels& labels) {
    const auto write = [&](CorpusWriter& writer, const Observer& reading) {
      const std::unique_ptr<Objective> reader = objective_of(recipe, reading);
      reader->head = objective->head;
      if (!recipe.data.synthetic) return reader->tokenize(path, *tokenizer, labels, writer);
      return write_synthetic(*recipe.data.synthetic, length,
                             path == valid_path ? std::optional(seed) : std::nullopt, writer);
    };
    return cached_corpus(cache,
                         key + head_key + folder.filename().string() + settings_of(recipe, "data.eos") +
                             json::array({labels.names, labels.trained_values}).dump(),
                         path, write, once);
  };
  const io::Labels labels = choose_labels(recipe, config, objective->head.problem, [&] {
    std::vector<std::string>& names = train.emplace(corpus_of(train_path, train_key, {})).label_names;
    if (past.has_plain_numerals) std::ranges::transform(names, names.begin(), io::loose_form);
    return names;
  });
  if (!train || train->label_names != labels.names || !labels.trained_values.empty())
    train = corpus_of(train_path, train_key, labels);
  warn_of_like_labels(labels.names, observer);
  if (*recipe.objective == "tag" && recipe.data.labels.empty() &&
      std::ranges::all_of(labels.names,
                          [](const std::string& name) { return io::parse_whole_number(name).has_value(); }))
    observer.warn(
        "the tags are numbers, so the model will find no entities. Name them in data.labels, from 0 on.");
  if (valid_path) valid = corpus_of(*valid_path, valid_key, labels);
  if (recipe.objective != "next_token" || recipe.data.tokenizer) blueprint->generation_config = nullptr;
  if (recipe.objective == "next_token") fit_to_answers(*blueprint);
  change_head(*blueprint, head, labels, observer);
  // A head that is kept goes on reading the token that it learned on.
  const bool reads_pads = !blueprint->skips_pads && blueprint->weights.tensors.contains("score.weight");
  blueprint->skips_pads = true;

  Training training{!recipe.model.from, seed, *recipe.model.init_std};
  training.precision = parse_precision(*recipe.train.precision);
  warn_if_slow(training.precision, observer);
  if (const Count rank = recipe.lora.rank) training.lora = {*rank, *recipe.lora.alpha, recipe.lora.targets};
  model.emplace(std::move(*blueprint), training);
  if (reads_pads) read_pads();
  objective->prepare({model->config(), *tokenizer, *train, length, valid ? &*valid : nullptr});
}

// A model that learns a template's end marker must stop there, in transformers too.
void Setup::fit_to_answers(Blueprint& blueprint) {
  if (has_plain_template(*train)) tokenizer_files["chat_template.jinja"] = plain_chat_template(*tokenizer);
  std::vector<Token>& stops = blueprint.stop_tokens;
  for (int64_t document = 0; has_answers(*train) && document < train->documents(); ++document) {
    for (const AnswerTokens::Span& answer : answers_in(*train, document)) {
      const Token last = train->tokens[train->starts[document] + answer.end - 1];
      if (tokenizer->is_special(last) && std::ranges::count(stops, last) == 0) {
        stops.push_back(last);
        blueprint.generation_config["eos_token_id"] = stops;
      }
    }
  }
}

// Where the data holds no pad both rules train alike, and the model can be one that transformers batches.
void Setup::read_pads() {
  const auto holds_pads = [&](const std::optional<Corpus>& corpus) {
    return corpus && std::ranges::count(corpus->tokens, model->config().skipped_pad) > 0;
  };
  if (holds_pads(train) || holds_pads(valid)) model->read_pads();
}

json Setup::state() const {
  return {{skips_pads_key, model->config().skipped_pad.has_value()}};
}

void Setup::resume(const json& stored) {
  if (!stored.value(skips_pads_key, false)) read_pads();
}

Batches Setup::batches(Part part, bool in_order) const {
  const bool trains = part == Part::training;
  // A classifier is measured as it will be used, on all that the model can read.
  const ModelConfig& config = model->config();
  const int64_t most = trains || config.labels.empty() ? length : std::max(length, config.max_length);
  const bool shuffles = trains && *recipe.data.shuffle && !in_order;
  const Corpus& corpus = trains || !valid ? *train : *valid;
  return {corpus,
          objective->cutting(most, corpus),
          {(trains ? *recipe.train.accumulate : 1) * *recipe.train.batch, *recipe.data.pack,
           shuffles ? std::optional(fold_in(static_cast<uint64_t>(*recipe.seed), 1)) : std::nullopt}};
}

int64_t Setup::steps() const {
  return recipe.train.steps ? *recipe.train.steps : batches(Part::training).steps_in(*recipe.train.epochs);
}

void Setup::for_each_valid(const VisitBatch& visit) const {
  const Batches all = batches(Part::validation);
  Cursor cursor;
  for (int64_t index = 0;
       all.pieces() > 0 && cursor.epoch == 0 && index < recipe.train.eval_batches.value_or(INT64_MAX);
       ++index) {
    if (!visit(index, objective->examples(valid ? *valid : *train, all.next(cursor), 0))) return;
  }
}

std::vector<Weight> Setup::learning() const {
  std::vector<Weight> weights = model->learning();
  if (recipe.model.prefix_learnable == false) std::erase(weights, model->prefix_tokens());
  return weights;
}

json Setup::identity() const {
  Recipe given = recipe.given;
  json keys = given_keys(given);
  for (const Key& key : keys_of(given)) {
    if (key.affects == Affects::nothing) keys.erase(std::string(key.name));
  }
  keys["the training data or its tokenizer"] = train->key;
  keys["the validation data"] = valid ? valid->key : "";
  if (model->config().has_family_head) keys["the head"] = "its family's";
  if (!recipe.model.from) return keys;
  std::string start = model->config_json().dump();
  for (const Weight& weight : model->parameters()) {
    if (weight->is_new) continue;
    const Tensor wide = weight->value.to_f32();
    const std::span<const std::byte> bytes = wide.bytes();
    start += io::sha256({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  keys["the pretrained model"] = io::sha256(start);
  return keys;
}

}  // namespace grille::train
