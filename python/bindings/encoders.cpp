#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "grille/infer/embed.h"
#include "grille/infer/tag.h"

namespace grille::python {
namespace {

using Texts = std::vector<std::string>;
using Text = std::optional<std::string>;
using Count = std::optional<int64_t>;

auto embed_texts(const Embedder& self, const Texts& texts, Text prompt, Text prompt_name, Count length,
                 Count width, bool normalize, bool literal, std::optional<Mask> mask, bool progress,
                 Count threads) {
  Embeddings result;
  {
    const Unlocked unlocked(threads);
    const EmbedOptions options{std::move(prompt), std::move(prompt_name), length, width, normalize,
                               literal,           std::move(mask)};
    result = self.embed(texts, options, python_observer(progress));
    say_cut(result.cut, std::ssize(texts), self.length(options), python_observer());
  }
  return matrix_as_array(result.vectors);
}

std::vector<float> rerank_texts(const LanguageModel& model, const Texts& queries, const Texts& texts,
                                Count length, bool literal, std::optional<Mask> mask, bool progress,
                                Count threads) {
  const Unlocked unlocked(threads);
  return rerank(model, queries, texts, {length, literal, std::move(mask)}, python_observer(progress)).scores;
}

nb::tuple tag_sentences(const LanguageModel& model, const std::vector<Sentence>& sentences,
                        const std::optional<Mask>& mask, bool progress, Count threads) {
  std::vector<Tagging> taggings;
  {
    const Unlocked unlocked(threads);
    taggings = find_entities(model, sentences, mask, python_observer(progress));
  }
  nb::list all;
  for (const Tagging& tagging : taggings) {
    nb::list entities;
    for (const auto& [start, end, label, score] : tagging.entities)
      entities.append(nb::make_tuple(start, end, label, score));
    all.append(nb::make_tuple(tagging.words, tagging.predictions, entities));
  }
  return nb::make_tuple(all, model.model.config().labels);
}

}  // namespace

void bind_encoders(nb::module_& module) {
  nb::class_<Embedder>(module, "Embedder")
      .def(nb::new_([](const LanguageModel& model, const std::string& source) {
        const Unlocked unlocked;
        return Embedder(model, source, python_observer());
      }))
      .def("embed", embed_texts, "texts"_a, "prompt"_a.none(), "prompt_name"_a.none(), "length"_a.none(),
           "width"_a.none(), "normalize"_a, "literal"_a, "mask"_a.none(), "progress"_a, "threads"_a.none());
  module.def("rerank", rerank_texts, "model"_a, "queries"_a, "texts"_a, "length"_a.none(), "literal"_a,
             "mask"_a.none(), "progress"_a, "threads"_a.none());
  module.def("tag", tag_sentences, "model"_a, "sentences"_a, "mask"_a.none(), "progress"_a,
             "threads"_a.none());
}

}  // namespace grille::python
