#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "grille/infer/chat.h"
#include "grille/infer/classify.h"
#include "grille/infer/generate.h"
#include "grille/report/evaluation.h"
#include "offered/core/map_to_vector.h"
#include "offered/infer/blanks.h"

namespace grille::python {
namespace {

using Threads = std::optional<int64_t>;

using Indices = std::vector<int64_t>;

nb::tuple logits(const LanguageModel& self, std::vector<Token> tokens, const std::optional<Mask>& mask,
                 const std::optional<Mask>& query_mask, const std::optional<Indices>& ranks,
                 std::optional<Indices> targets, Indices segments,
                 const std::optional<std::vector<Contiguous<const float>>>& remembered, int64_t memory_length,
                 Threads threads) {
  Memory memory{memory_length};
  for (const auto& layer : remembered.value_or(std::vector<Contiguous<const float>>()))
    memory.layers.push_back(
        Tensor::from({layer.shape_ptr(), layer.shape_ptr() + layer.ndim()}, {layer.data(), layer.size()}));
  Tensor result;
  {
    const Unlocked unlocked(threads);
    Sequence sequence =
        ranks ? in_order(std::move(tokens), *ranks, {}, LayerMasks(self.model.config(), mask, {}))
              : Sequence{std::move(tokens)};
    if (mask && !ranks) sequence.masks = {*mask};
    if (query_mask) sequence.query_masks = {*query_mask};
    sequence.outputs = std::move(targets);
    sequence.segments = std::move(segments);
    sequence.memory = remembered ? &memory : nullptr;
    result = self.model.head(self.model.hidden({&sequence, 1}));
  }
  return nb::make_tuple(matrix_as_array(result), map_to_vector(memory.layers, matrix_as_array));
}

nb::tuple fill_text(const LanguageModel& self, const std::string& text, int64_t top_k,
                    std::optional<Mask> mask, Threads threads) {
  const Filling result =
      unlocked_result([&] { return fill(self, text, {top_k, std::move(mask)}, python_observer()); }, threads);
  const auto as_tuple = [](const auto& one) { return nb::make_tuple(one.token, one.id, one.probability); };
  const auto as_list = [&](const auto& candidates) { return map_to_vector(candidates, as_tuple); };
  return nb::make_tuple(map_to_vector(result.blanks, as_list), result.text);
}

/// What a prompt has besides its template.
struct Prompting {
  std::vector<TemplateColumns> columns;
  std::optional<std::string> examples;
  std::string text_column;
  std::string label_column;
  std::optional<int64_t> shots;
  uint64_t seed;
  bool calibrate;
  bool chat;
  std::optional<std::string> system;
};

nb::tuple classify_texts(const LanguageModel& self, const std::vector<std::string>& texts,
                         std::vector<std::string> labels, std::string prompt_template,
                         std::optional<Mask> mask, Padding padding, std::optional<int64_t> batch_size,
                         std::optional<Side> pad_side, std::vector<std::string> pairs, Prompting prompting,
                         Threads threads) {
  ClassifyOptions options{std::move(labels),
                          std::move(prompt_template),
                          std::move(mask),
                          padding,
                          batch_size,
                          pad_side,
                          std::move(pairs),
                          std::move(prompting.columns),
                          {},
                          prompting.calibrate,
                          prompting.chat,
                          prompting.system};
  const auto run = [&] {
    const io::DataOptions reading{.text_column = prompting.text_column,
                                  .label_column = prompting.label_column,
                                  .more_columns = columns_in(options.prompt_template)};
    if (prompting.examples)
      options.shots = read_shots({*prompting.examples, reading, prompting.shots, prompting.seed},
                                 labels_for(self.model.config(), options.labels), python_observer());
    return classify(self, texts, options, python_observer());
  };
  const Classification result = unlocked_result(run, threads);
  std::vector<std::vector<int>> chosen;
  while (chosen.size() < texts.size()) chosen.push_back(result.chosen(chosen.size()));
  return nb::make_tuple(result.predictions, result.scores, result.cut, result.labels,
                        static_cast<int>(result.problem), chosen, result.bias);
}

std::vector<double> score_texts(const LanguageModel& self, const std::string& context,
                                const std::vector<std::string>& continuations, std::optional<Mask> mask,
                                Threads threads) {
  const Unlocked unlocked(threads);
  const Question question = question_of(self, context, continuations);
  return score(self.model, {&question, 1}, {std::move(mask)}, python_observer())[0];
}

using TokenChoice = std::pair<std::vector<Token>, int64_t>;

std::vector<std::vector<std::pair<double, bool>>> score_ids(
    const LanguageModel& self, const std::vector<std::vector<TokenChoice>>& given, std::optional<Mask> mask,
    Threads threads) {
  const Unlocked unlocked(threads);
  std::vector<Question> questions(given.size());
  for (size_t index = 0; index < given.size(); ++index) {
    for (const auto& [tokens, first_scored] : given[index])
      questions[index].push_back({tokens, first_scored});
  }
  const auto as_pair = [](const ChoiceScore& choice) { return std::pair(choice.total(), choice.is_greedy); };
  return map_to_vector(score_tokens(self.model, questions, {std::move(mask)}, python_observer()),
                       [&](const auto& choices) { return map_to_vector(choices, as_pair); });
}

std::string evaluate_task(const LanguageModel& self, const nb::dict& given, std::optional<Mask> mask,
                          Threads threads) {
  const auto read = [&]<class T>(const char* name, T& field) {
    if (given.contains(name) && !nb::try_cast(given[name], field))
      throw nb::type_error((std::string("evaluate: ") + name + " has the wrong type.").c_str());
  };
  EvaluationOptions options{.mask = std::move(mask)};
  read("task", options.task);
  read("data", options.data);
  read("limit", options.limit);
  read("encoding", options.encoding);
  read("length", options.length);
  read("stride", options.stride);
  read("bos", options.bos);
  read("by_position", options.by_position);
  read("format", options.format);
  read("text_column", options.text_column);
  read("separator", options.separator);
  read("labels", options.labels);
  read("batch_size", options.batch_size);
  read("unshared", options.unshared);
  read("chat", options.chat);
  read("system", options.system);
  const Unlocked unlocked(threads);
  const Evaluation evaluation(std::move(options), python_observer());
  return report::evaluation_as_json(evaluation, evaluation.run(self, python_observer()));
}

using Prompts = std::variant<std::vector<std::string>, std::vector<std::vector<Token>>, std::vector<Chat>>;

nb::list generate_texts(const LanguageModel& self, const Prompts& prompts, int64_t max_tokens,
                        const Sampling& sampling, std::optional<Mask> mask, bool use_cache, bool ignore_eos,
                        const std::optional<nb::callable>& on_text, std::vector<std::string> stop,
                        CountPositions positions, bool seeds_apart, int64_t samples, Threads threads) {
  GenerateOptions options{max_tokens, sampling, std::move(mask), use_cache,
                          ignore_eos, {},       std::move(stop), positions};
  options.seeds_apart = seeds_apart;
  options.samples = samples;
  if (on_text) {
    options.on_text = [&](std::string_view piece) {
      const nb::gil_scoped_acquire lock;
      (*on_text)(std::string(piece));
    };
  }
  const auto run = [&] {
    if (prompts.index() == 2) return chat(self, std::get<2>(prompts), options, python_observer());
    return prompts.index() == 0
               ? generate(self, std::get<0>(prompts), options, python_observer())
               : generate_from_tokens(self, std::get<1>(prompts), options, python_observer());
  };
  nb::list list;
  for (const Generation& result : unlocked_result(run, threads))
    list.append(nb::make_tuple(
        result.text, result.tokens, std::string(to_string(result.stop)),
        sampling.temperature > 0 ? std::optional(sampling_of(options, static_cast<int64_t>(list.size())).seed)
                                 : std::nullopt,
        result.shared_tokens));
  return list;
}

}  // namespace

nb::ndarray<nb::numpy, float> matrix_as_array(const Tensor& matrix) {
  auto held = std::make_unique<Tensor>(matrix);
  const nb::capsule owner(held.get(), [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
  return {held.release()->floats().data(),
          {static_cast<size_t>(matrix.extent(0)), static_cast<size_t>(matrix.extent(1))},
          owner};
}

void bind_model(nb::module_& module) {
  nb::enum_<Padding>(module, "Padding")
      .value("removed", Padding::removed)
      .value("masked", Padding::masked)
      .value("attended", Padding::attended);
  nb::enum_<Side>(module, "Side").value("left", Side::left).value("right", Side::right);
  nb::enum_<CountPositions>(module, "CountPositions")
      .value("text", CountPositions::in_text)
      .value("cache", CountPositions::in_cache);
  nb::class_<Sampling>(module, "Sampling").def(nb::init<double, int64_t, double, double, uint64_t>());
  nb::class_<Chat>(module, "Chat").def(nb::new_(&Chat::from_json));
  using Optional = std::optional<std::string>;
  nb::class_<Prompting>(module, "Prompting")
      .def(nb::init<std::vector<TemplateColumns>, Optional, std::string, std::string, std::optional<int64_t>,
                    uint64_t, bool, bool, Optional>(),
           "columns"_a, "examples"_a.none(), "text_column"_a, "label_column"_a, "shots"_a.none(), "seed"_a,
           "calibrate"_a, "chat"_a, "system"_a.none());
  set_chat_renderer([](const std::string& request) {
    const nb::gil_scoped_acquire lock;
    const nb::bytes results(nb::module_::import_("grille.engine._chat_template")
                                .attr("render_request")(nb::bytes(request.data(), request.size())));
    return std::string(results.c_str(), results.size());
  });
  nb::class_<LanguageModel>(module, "Model")
      .def(nb::new_([](const std::string& source, const std::string& tokenizer, Threads threads,
                       const std::string& base, const std::string& precision) {
             const Unlocked unlocked(threads);
             return LanguageModel::load_with(source, {tokenizer, base, parse_precision(precision)},
                                             python_observer());
           }),
           "source"_a, "tokenizer"_a, "threads"_a.none(), "base"_a = "", "precision"_a = "f32")
      .def("encode",
           [](const LanguageModel& self, const std::string& text, bool special) {
             const Unlocked unlocked;
             return self.tokenizer.encode(text, {special});
           })
      .def("decode",
           [](const LanguageModel& self, const std::vector<Token>& tokens, bool keep_special) {
             const std::string bytes = self.tokenizer.decode(tokens, keep_special);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("fill", fill_text, "text"_a, "top_k"_a, "mask"_a.none(), "threads"_a.none())
      .def("logits", logits, "tokens"_a, "mask"_a.none(), "query_mask"_a.none(), "ranks"_a.none(),
           "targets"_a.none(), "segments"_a, "memory"_a.none(), "memory_length"_a, "threads"_a.none())
      .def("score", score_texts, "context"_a, "continuations"_a, "mask"_a.none(), "threads"_a.none())
      .def("classify", classify_texts, "texts"_a, "labels"_a, "template"_a, "mask"_a.none(), "padding"_a,
           "batch_size"_a.none(), "pad_side"_a.none(), "pairs"_a, "prompting"_a, "threads"_a.none())
      .def("render_chat",
           [](const LanguageModel& self, const Chat& chat, bool is_open) {
             const RenderedChat own =
                 render_chats(self.tokenizer, {&chat, 1}, is_open ? ChatEnd::open : ChatEnd::closed)[0];
             return std::pair(own.text, own.encode(self.tokenizer));
           })
      .def("chat_templates",
           [](const LanguageModel& self) { return self.tokenizer.chat_templates().sources; })
      .def("max_length", [](const LanguageModel& self) { return self.model.config().max_length; })
      .def("start_token", start_token)
      .def("bos_and_eos",
           [](const LanguageModel& self) {
             return std::pair(self.tokenizer.special().bos, self.tokenizer.special().eos);
           })
      .def("score_tokens", score_ids, "questions"_a, "mask"_a.none(), "threads"_a.none())
      .def("evaluate", evaluate_task, "options"_a, "mask"_a.none(), "threads"_a.none())
      .def("generate", generate_texts, "prompts"_a, "max_tokens"_a, "sampling"_a, "mask"_a.none(),
           "use_cache"_a, "ignore_eos"_a, "on_text"_a.none(), "stop"_a, "positions"_a, "seeds_apart"_a,
           "samples"_a, "threads"_a.none());
}

}  // namespace grille::python
