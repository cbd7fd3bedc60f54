#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "grille/audit/model_subject.h"
#include "grille/io/file.h"
#include "grille/model/language_model.h"
#include "grille/report/audit.h"

namespace grille::python {
namespace {

using Names = std::vector<std::string>;

Tensor borrow_array(nb::handle value) {
  if (value.is_none()) return {};
  const auto array = std::make_shared<Contiguous<const float>>(nb::cast<Contiguous<const float>>(value));
  return Tensor::borrow({array->shape_ptr(), array->shape_ptr() + array->ndim()}, DType::f32, array->data(),
                        array);
}

nb::tuple place_as_tuple(audit::Place place) {
  return nb::make_tuple(place.row, place.position);
}

nb::tuple input_as_tuple(const audit::Input& input) {
  return nb::make_tuple(input.batch, input.tokens, input.mode, input.call, input.keep, input.documents,
                        input.chunks, input.seed,
                        input.watch ? nb::object(place_as_tuple(*input.watch)) : nb::none(), input.gradient,
                        input.prompt);
}

/// A model behind an adapter of grille._audit.
class PythonSubject : public audit::Subject {
 public:
  explicit PythonSubject(nb::object adapter) : adapter_(std::move(adapter)) {
    const auto read = [&]<class T>(const char* name, T& field) { field = nb::cast<T>(adapter_.attr(name)); };
    read("name", description_.name);
    read("vocab_size", description_.vocab_size);
    read("special_tokens", description_.special_tokens);
    read("pad", description_.pad);
    read("max_length", description_.max_length);
    read("layers", description_.layers);
    read("modes", description_.modes);
    read("has_cache", description_.has_cache);
    read("epsilon", description_.epsilon);
    read("routed", description_.routed);
    read("is_large", description_.is_large);
    read("promises_masks", description_.promises_masks);
    read("unprobed", description_.unprobed);
    read("generating_modes", description_.generating_modes);
    read("pooled_is_decoders", description_.pooled_is_decoders);
    read("cache_takes_pads", description_.cache_takes_pads);
    for (const nb::handle mask : adapter_.attr("masks"))
      description_.masks.push_back(nb::cast<Mask>(mask.attr("_native")));
    for (const nb::handle mask : adapter_.attr("least_masks"))
      description_.least_masks.push_back(nb::cast<Mask>(mask.attr("_native")));
    for (const nb::handle part : adapter_.attr("parts"))
      parts_.push_back(std::make_unique<PythonSubject>(nb::borrow(part)));
    const auto text = [](nb::handle row, int index) { return nb::cast<std::string>(row[index]); };
    for (const nb::handle call : adapter_.attr("calls"))
      description_.calls.push_back({text(call, 0), text(call, 1), text(call, 2), nb::cast<bool>(call[3]),
                                    nb::cast<bool>(call[4]), nb::cast<bool>(call[5]), nb::cast<bool>(call[6]),
                                    nb::cast<Names>(call[7])});
    for (const nb::handle entry : adapter_.attr("skipped"))
      description_.skipped.push_back({text(entry, 0), text(entry, 1), text(entry, 2)});
  }

  const audit::Description& description() const override { return description_; }

  audit::Outputs run(const audit::Input& input) override {
    const nb::gil_scoped_acquire lock;
    const nb::object result = adapter_.attr("answer")(input_as_tuple(input));
    if (nb::isinstance<nb::str>(result)) throw audit::Refusal(nb::cast<std::string>(result));
    audit::Outputs outputs{borrow_array(result[0]), borrow_array(result[1]), {}, nb::cast<bool>(result[3])};
    for (const nb::handle layer : result[2]) {
      const Tensor values = borrow_array(layer[1]);
      outputs.layers.push_back(
          {nb::cast<std::string>(layer[0]), {values.floats().begin(), values.floats().end()}});
    }
    return outputs;
  }

  std::string reproduce(const audit::Input& first, const audit::Input& second,
                        const audit::Match& match) const override {
    const nb::gil_scoped_acquire lock;
    return nb::cast<std::string>(adapter_.attr("reproduce")(input_as_tuple(first), input_as_tuple(second),
                                                            place_as_tuple(match.first),
                                                            place_as_tuple(match.second)));
  }

  std::vector<Subject*> parts() override {
    std::vector<Subject*> all(parts_.size());
    std::ranges::transform(parts_, all.begin(), &std::unique_ptr<PythonSubject>::get);
    return all;
  }

 private:
  nb::object adapter_;
  std::vector<std::unique_ptr<PythonSubject>> parts_;
  audit::Description description_;
};

template <class... Fields>
void read_attributes(nb::handle from, std::pair<const char*, Fields*>... fields) {
  ((*fields.second = nb::cast<Fields>(from.attr(fields.first))), ...);
}

audit::Place place_of(nb::handle place) {
  return {nb::cast<int64_t>(place[0]),
          nb::cast<std::optional<int64_t>>(place[1]).value_or(audit::Place::pooled)};
}

/// From a `Record` of grille._audit.training, whose experiments run in Python.
audit::Report training_report(nb::handle record) {
  using std::pair;
  audit::Report report;
  read_attributes(record, pair{"subject", &report.subject}, pair{"setting", &report.setting},
                  pair{"unprobed", &report.unprobed});
  for (const nb::handle given : record.attr("findings")) {
    audit::Finding& own = report.findings.emplace_back(
        audit::Finding{.output = place_of(given.attr("output")), .token = place_of(given.attr("token"))});
    read_attributes(given, pair{"check", &own.check}, pair{"message", &own.message},
                    pair{"cause", &own.cause}, pair{"advice", &own.advice}, pair{"example", &own.example},
                    pair{"modes", &own.modes}, pair{"length", &own.length}, pair{"size", &own.size},
                    pair{"reproduce", &own.reproduce});
  }
  for (const nb::handle given : record.attr("probes")) {
    audit::Probe& own = report.probes.emplace_back();
    read_attributes(given, pair{"check", &own.check}, pair{"mode", &own.mode}, pair{"what", &own.what},
                    pair{"lengths", &own.lengths}, pair{"experiments", &own.experiments},
                    pair{"difference", &own.difference}, pair{"limit", &own.limit},
                    pair{"passed", &own.passed});
  }
  for (const nb::handle given : record.attr("skipped"))
    report.skipped.push_back(
        {.check = nb::cast<std::string>(given[0]), .reason = nb::cast<std::string>(given[1])});
  for (const nb::handle given : record.attr("rows")) {
    audit::ShownRow& own = report.rows.emplace_back(audit::ShownRow{nb::cast<std::string>(given[0])});
    for (const nb::handle piece : given[1])
      own.pieces.push_back({nb::cast<audit::ShownRow::Kind>(piece[0]), nb::cast<std::string>(piece[1])});
  }
  return report;
}

}  // namespace

void bind_audit(nb::module_& module) {
  nb::class_<audit::Options>(module, "AuditOptions")
      .def(nb::init<Names, Names, Names, std::vector<int64_t>, std::string, bool, std::optional<double>,
                    uint64_t>(),
           "checks"_a, "modes"_a, "calls"_a, "lengths"_a, "pad_side"_a, "thorough"_a, "tolerance"_a.none(),
           "seed"_a);
  using Kind = audit::ShownRow::Kind;
  nb::enum_<Kind>(module, "PieceKind")
      .value("context", Kind::context)
      .value("target", Kind::target)
      .value("pad", Kind::pad)
      .value("pad_target", Kind::pad_target)
      .value("boundary", Kind::boundary)
      .value("gap", Kind::gap);
  module.def("training_report", training_report);
  nb::class_<audit::Report>(module, "AuditReport")
      .def("to_text", report::audit_as_text)
      .def("to_json", report::audit_as_json)
      .def("to_html", report::audit_as_html)
      .def("save", [](const audit::Report& self, const std::string& path) {
        io::write_file(path, report::audit_as_file(self, path));
      });
  module.def("audit", [](nb::object adapter, const audit::Options& options, bool show_progress) {
    PythonSubject subject(std::move(adapter));
    const Unlocked unlocked;
    return audit::run(subject, options, python_observer(show_progress));
  });
  module.def(
      "audit_model",
      [](const LanguageModel& model, std::string source, std::optional<Mask> mask,
         const audit::Options& options, bool show_progress, std::optional<int64_t> threads) {
        const Unlocked unlocked(threads);
        const Observer observer = python_observer(show_progress);
        return audit::run(*audit::subject_of(model, {std::move(source), std::move(mask)}, observer), options,
                          observer);
      },
      "model"_a, "source"_a, "mask"_a.none(), "options"_a, "progress"_a, "threads"_a.none());
}

}  // namespace grille::python
