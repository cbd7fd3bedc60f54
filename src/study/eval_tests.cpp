#include <set>

#include "grille/infer/classify.h"
#include "grille/infer/evaluation.h"
#include "grille/io/data_file.h"
#include "grille/mask/parse.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/data_input.h"
#include "offered/io/digest.h"
#include "offered/io/key_reader.h"
#include "offered/io/labels.h"
#include "offered/io/message.h"
#include "study/eval_table.h"

namespace grille::study {
namespace {

using Test = std::function<Measurement(const LanguageModel*)>;

Measurement measured(const Perplexity& result, const Evaluation& evaluation) {
  Measurement found;
  const auto scaled = [&](double value) {
    Score score{value, result.deviations};
    for (double& item : score.items) item = value * (1 + item / result.loss());
    return score;
  };
  found.scores = {{"loss", scaled(result.loss())},
                  {"perplexity", exponential_of(scaled(result.loss()))},
                  {"word_perplexity", exponential_of(scaled(result.word_loss()))},
                  {"bits_per_byte", scaled(result.bits_per_byte())}};
  found.basis = std::to_string(result.bytes);
  found.vocabulary = std::to_string(result.tokens);
  found.cut = fmt::format("{} {}", result.length, result.stride);
  for (int64_t position = 0; evaluation.options().by_position && position < result.length; ++position)
    found.loss_by_position.push_back(
        result.tokens_by_position[position] > 0 ? result.loss_by_position[position] : -1);
  return found;
}

Measurement measured(const Cloze& result, const Evaluation& /*evaluation*/) {
  Measurement found;
  found.vocabulary = std::to_string(result.losses.size());
  found.scores["pseudo_perplexity"] = exponential_of({mean_of(result.losses)->value, result.losses});
  for (const int64_t guesses : {1, 5})
    found.scores[fmt::format("top{}", guesses)] = accuracy_of(result.hits(guesses));
  return found;
}

Measurement measured(const TaskResult& result, const Evaluation& evaluation) {
  Measurement found;
  std::vector<double> hits;
  std::vector<double> normed_hits;
  std::vector<double> losses;
  for (size_t index = 0; index < result.items.size(); ++index) {
    const ItemResult& own = result.items[index];
    const TaskItem& item = evaluation.items()[index];
    if (!own.correct) continue;
    hits.push_back(*own.correct ? 1 : 0);
    normed_hits.push_back(own.correct_norm == true ? 1 : 0);
    losses.push_back(-own.scores[0]);
    const TaskChoice& right = item.choices[*item.gold];
    found.basis += right.continuation;
    const TaskChoice& chosen = item.choices[own.prediction];
    if (found.samples.size() < sample_count && item.choices.size() > 1 && right.context == chosen.context)
      found.samples.push_back({right.context, right.continuation, chosen.continuation});
  }
  if (hits.empty()) fail("{}: no item has an answer.", evaluation.options().data);
  found.scores = {{"acc", accuracy_of(std::move(hits))}, {"acc_norm", accuracy_of(std::move(normed_hits))}};
  if (result.perplexity) found.scores["perplexity"] = exponential_of({mean_of(losses)->value, losses});
  return found;
}

Test task_test(const io::KeyReader& keys, EvaluationOptions options, const ModelConfig* planned,
               const Observer& observer) {
  options.length = keys["length"].optional<int64_t>();
  options.stride = keys["stride"].optional<int64_t>();
  options.bos = keys["bos"].text("");
  options.by_position = keys["by_position"].flag(false);
  options.separator = keys["separator"].optional<std::string>();
  options.labels = keys["labels"].text("");
  options.batch_size = keys["batch_size"].optional<int64_t>();
  options.unshared = keys["unshared"].flag(false);
  keys.allow_only();
  Evaluation checked(std::move(options), observer);
  if (planned != nullptr) checked.check(*planned);
  return [evaluation = std::move(checked), observer](const LanguageModel* model) {
    Measurement found = std::visit([&](const auto& result) { return measured(result, evaluation); },
                                   evaluation.run(*model, observer));
    if (evaluation.options().reads_text()) {
      found.basis += io::fingerprint_data(evaluation.options().data);
      found.vocabulary += token_basis(model->tokenizer);
    }
    found.basis = io::sha256(found.basis);
    return found;
  };
}

/// From samples whose `expected` is empty where a row has no label.
Measurement measure_labels(const std::vector<Sample>& rows, const std::string& path,
                           const Observer& observer) {
  Measurement found;
  std::vector<double> hits;
  std::map<std::string, size_t> labels;
  for (const Sample& row : rows) {
    if (row.expected.empty()) continue;
    hits.push_back(row.expected == row.predicted ? 1 : 0);
    // Labels go by their first appearance, since arms may call them by other names.
    found.basis += fmt::format("{} ", labels.emplace(row.expected, labels.size()).first->second);
    if (found.samples.size() < sample_count && !row.input.empty()) found.samples.push_back(row);
  }
  if (hits.empty()) io::fail_in(path, "no row has a label");
  found.basis = io::sha256(found.basis);
  if (hits.size() < rows.size())
    observer.warn(io::about(path, "only {} of {} rows have a label, and count.", hits.size(), rows.size()));
  if (labels.size() > 1 &&
      std::ranges::none_of(rows, [&](const Sample& row) { return labels.contains(row.predicted); }))
    found.flaw = "no prediction is one of the gold labels";
  if (labels.size() == 1) found.flaw = "every gold label is the same, so they may be placeholders";
  found.scores["accuracy"] = accuracy_of(std::move(hits));
  return found;
}

/// A lone one may be a file, or a list with commas.
std::vector<std::string> labels_of(const io::KeyReader& value) {
  const std::string key(value.key());
  const auto names = io::KeyReader({{key, train::with_labels_spelled(value.json())}}, value.source())[key]
                         .list<std::string>();
  return names.size() == 1 ? io::read_label_names(names[0], key) : names;
}

Test classify_test(const io::KeyReader& keys, const EvaluationOptions& common, const ModelConfig* planned,
                   const Observer& observer) {
  ClassifyOptions options{.labels = labels_of(keys["labels"]),
                          .mask = common.mask,
                          .batch_size = keys["batch_size"].optional<int64_t>()};
  options.prompt_template = keys["template"].text(options.prompt_template);
  options.padding = keys["padding"].choice("removed masked attended", options.padding);
  if (keys["pad_side"].is_given())
    options.pad_side = static_cast<Side>(keys["pad_side"].choice("left right"));
  const io::DataOptions data{common.format, common.text_column, std::string(keys["label_column"].text("")),
                             common.encoding};
  const std::vector<std::string> values = labels_of(keys["label_values"]);
  keys.allow_only();
  check(options);
  std::vector<io::Example> rows = io::read_examples(common.data, data, observer);
  rows.resize(std::min(std::ssize(rows), common.limit.value_or(INT64_MAX)));
  if (planned != nullptr)
    io::gold_labels(rows, labels_for(*planned, options.labels, values), common.data, observer);

  return [options, values, rows = std::move(rows), path = common.data, observer](const LanguageModel* model) {
    const std::vector<std::string> texts = map_to_vector(rows, &io::Example::text);
    const std::vector<std::optional<int>> golds =
        io::gold_labels(rows, labels_for(model->model.config(), options.labels, values), path, observer);
    const Classification result = classify(*model, texts, options, observer);
    std::vector<Sample> samples;
    samples.reserve(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::optional<int> gold = golds[row];
      samples.push_back(
          {texts[row], gold ? result.labels[*gold] : "", result.labels[result.predictions[row]]});
    }
    return measure_labels(samples, path, observer);
  };
}

Test stored_test(const io::KeyReader& keys, const EvaluationOptions& common, const Observer& observer) {
  io::DataOptions data{common.format, std::string(keys["prediction_column"].text("prediction")),
                       std::string(keys["label_column"].text("label")), common.encoding};
  const std::optional<std::string> where = keys["where"].optional<std::string>();
  keys.allow_only();
  if (common.mask || !common.text_column.empty())
    fail("stored predictions take neither a mask nor a text_column.");
  if (where && where->find('=') == std::string::npos) fail("where must be written as column=value.");
  const std::vector<io::Example> rows = io::read_examples(common.data, data, observer);
  if (where) data.text_column = where->substr(0, where->find('='));
  const std::vector<io::Example> groups = where ? io::read_examples(common.data, data, observer) : rows;
  // A mark for "no label" is a class if something is predicted to be in it.
  std::set<std::string> classes;
  for (const io::Example& row : rows) classes.insert(io::loose_form(row.text));
  const auto gold_of = [&](const io::Example& row) {
    const std::string label = io::loose_form(row.label.value_or(""));
    const io::Absence absence = io::absence_in(label);
    return absence == io::Absence::no || (absence == io::Absence::possible && classes.contains(label)) ? label
                                                                                                       : "";
  };
  std::vector<Sample> samples;
  for (size_t row = 0; row < rows.size() && std::ssize(samples) < common.limit.value_or(INT64_MAX); ++row) {
    if (!where || io::loose_form(groups.at(row).text) == io::loose_form(where->substr(where->find('=') + 1)))
      samples.push_back({"", gold_of(rows[row]), io::loose_form(rows[row].text)});
  }
  if (where && samples.empty()) io::fail_in(common.data, "no row has {}", *where);
  return [found = measure_labels(samples, common.data, observer)](const LanguageModel*) { return found; };
}

}  // namespace

Test EvalTable::prepare(const Observer& observer, const ModelConfig* planned) const {
  const io::KeyReader reader(keys, name.empty() ? "[eval]" : fmt::format("[eval.{}]", name));
  EvaluationOptions options{.task = std::string(reader["task"].text()),
                            .data = std::string(reader["data"].text()),
                            .limit = reader["limit"].optional<int64_t>(),
                            .encoding = std::string(reader["encoding"].text("")),
                            .format = std::string(reader["format"].text("")),
                            .text_column = std::string(reader["text_column"].text(""))};
  if (options.limit.value_or(1) < 1) fail("the limit must be at least 1.");
  if (const auto mask = reader["mask"].optional<std::string>()) options.mask = parse_mask(*mask);
  if (!needs_model()) return stored_test(reader, options, observer);
  Test test = options.task == "classify" ? classify_test(reader, options, planned, observer)
                                         : task_test(reader, options, planned, observer);
  return [test = std::move(test), mask = options.mask,
          length = keys.value("length", grid_side)](const LanguageModel* model) {
    Measurement found = test(model);
    const ModelConfig& config = model->model.config();
    if (mask) found.masks = draw_masks({&*mask, 1}, length, config.heads);
    return found;
  };
}

}  // namespace grille::study
