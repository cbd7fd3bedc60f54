#include "bindings.h"
#include "grille/infer/classify.h"
#include "grille/infer/generate.h"

namespace grille::python {
namespace {

using Threads = std::optional<int64_t>;

nb::ndarray<nb::numpy, float> logits(const LanguageModel& self, const std::vector<Token>& tokens,
                                     const std::optional<Mask>& mask, Threads threads) {
  auto result = std::make_unique<Tensor>();
  {
    const Unlocked unlocked(threads);
    *result = self.model.logits(tokens, mask);
  }
  const auto outputs = static_cast<size_t>(result->extent(1));
  const nb::capsule owner(result.get(), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return {result.release()->floats().data(), {tokens.size(), outputs}, owner};
}

nb::tuple classify_texts(const LanguageModel& self, const std::vector<std::string>& texts,
                         std::vector<std::string> labels, std::string prompt_template,
                         std::optional<Mask> mask, Padding padding, std::optional<int64_t> batch_size,
                         std::optional<Side> pad_side, Threads threads) {
  Classification result;
  {
    const Unlocked unlocked(threads);
    result = classify(
        self, texts,
        {std::move(labels), std::move(prompt_template), std::move(mask), padding, batch_size, pad_side},
        python_observer());
  }
  return nb::make_tuple(result.predictions, result.scores, result.cut, result.labels);
}

std::vector<double> score_texts(const LanguageModel& self, const std::string& context,
                                const std::vector<std::string>& continuations, std::optional<Mask> mask,
                                Threads threads) {
  const Unlocked unlocked(threads);
  const Question question = question_of(self, context, continuations);
  return score(self.model, {&question, 1}, {std::move(mask)}, python_observer())[0];
}

nb::tuple generate_text(const LanguageModel& self, const std::string& prompt, int64_t max_tokens,
                        const Sampling& sampling, std::optional<Mask> mask, bool use_cache, bool ignore_eos,
                        const std::optional<nb::callable>& on_text, Threads threads) {
  GenerateOptions options{max_tokens, sampling, std::move(mask), use_cache, ignore_eos};
  if (on_text) {
    options.on_text = [&](std::string_view piece) {
      const nb::gil_scoped_acquire lock;
      (*on_text)(std::string(piece));
    };
  }
  Generation result;
  {
    const Unlocked unlocked(threads);
    result = generate(self, prompt, options, python_observer());
  }
  return nb::make_tuple(result.text, result.tokens, std::string(to_string(result.stop)));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::enum_<Padding>(module, "Padding")
      .value("removed", Padding::removed)
      .value("masked", Padding::masked)
      .value("attended", Padding::attended);
  nb::enum_<Side>(module, "Side").value("left", Side::left).value("right", Side::right);
  nb::class_<Sampling>(module, "Sampling").def(nb::init<double, int64_t, double, double, uint64_t>());
  nb::class_<LanguageModel>(module, "Model")
      .def(nb::new_([](const std::string& source, const std::string& tokenizer, Threads threads) {
             const Unlocked unlocked(threads);
             return LanguageModel::load(source, tokenizer, python_observer());
           }),
           "source"_a, "tokenizer"_a, "threads"_a.none())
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
      .def("logits", logits, "tokens"_a, "mask"_a.none(), "threads"_a.none())
      .def("score", score_texts, "context"_a, "continuations"_a, "mask"_a.none(), "threads"_a.none())
      .def("classify", classify_texts, "texts"_a, "labels"_a, "template"_a, "mask"_a.none(), "padding"_a,
           "batch_size"_a.none(), "pad_side"_a.none(), "threads"_a.none())
      .def("generate", generate_text, "prompt"_a, "max_tokens"_a, "sampling"_a, "mask"_a.none(),
           "use_cache"_a, "ignore_eos"_a, "on_text"_a.none(), "threads"_a.none());
}

}  // namespace grille::python
