#include "grille/ops/attention.h"

#include "bindings.h"
#include "grille/core/error.h"

namespace grille::python {
namespace {

template <class T>
using Array4 = nb::ndarray<T, nb::ndim<4>, nb::device::cpu>;
using Table = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Output = std::optional<Contiguous<float>>;

/// The terms, with the arrays that they view.
struct Terms {
  std::optional<float> scale;
  ScoreTerms terms;
  std::optional<Table> relative_bias;
  std::optional<Table> relative_gain;
  std::optional<Array4<const float>> bias;
  bool in_bf16 = false;
};

template <class T>
HeadsOf<T> heads_of(const Array4<T>& array) {
  if (array.size() > 0 && array.shape(3) > 1 && array.stride(3) != 1)
    throw Error("attention: the last axis must be contiguous.");
  const int64_t* shape = array.shape_ptr();
  return {array.data(), shape[0],        shape[1],        shape[2],
          shape[3],     array.stride(0), array.stride(1), array.stride(2)};
}

template <class T>
std::span<T> span_of(const std::optional<Contiguous<T>>& array) {
  return array ? std::span(array->data(), array->size()) : std::span<T>();
}

ConstMatrix table_of(const std::optional<Table>& table) {
  if (!table) return {};
  return {table->data(), table->shape_ptr()[0], table->shape_ptr()[1], table->shape_ptr()[1]};
}

Terms make_terms(std::optional<float> scale, std::optional<float> softcap, std::vector<float> alibi,
                 const std::optional<Table>& relative_bias, const std::optional<Array4<const float>>& bias,
                 std::vector<float> sinks, std::optional<int64_t> horizon, std::vector<double> gamma,
                 const std::optional<Table>& relative_gain, double dropout, uint64_t seed,
                 const std::optional<Contiguous<const int64_t>>& positions) {
  ScoreTerms terms{.softcap = softcap,
                   .alibi = std::move(alibi),
                   .relative_bias = table_of(relative_bias),
                   .sinks = std::move(sinks),
                   .relative_gain = table_of(relative_gain),
                   .dropout = dropout,
                   .seed = seed,
                   .positions = {span_of(positions).begin(), span_of(positions).end()}};
  if (horizon) terms.stablemask = {*horizon, std::move(gamma)};
  if (bias) {
    terms.bias.data = bias->data();
    std::copy_n(bias->shape_ptr(), 4, terms.bias.shape.begin());
    std::copy_n(bias->stride_ptr(), 4, terms.bias.strides.begin());
  }
  return {scale, std::move(terms), relative_bias, relative_gain, bias};
}

AttentionProblem problem_of(const Plan& plan, const Terms& terms,
                            const std::array<Array4<const float>, 3>& inputs, const Array4<float>& out,
                            const Output& saved) {
  AttentionProblem problem{&plan,         heads_of(inputs[0]), heads_of(inputs[1]), heads_of(inputs[2]),
                           heads_of(out), terms.scale,         &terms.terms,        span_of(saved)};
  if (terms.in_bf16) problem.precision = Precision::bf16;
  return problem;
}

void forward(const Plan& plan, const Terms& terms, const std::array<Array4<const float>, 3>& inputs,
             const Array4<float>& out, const Output& saved, const Output& lse, const Output& weights,
             std::optional<int64_t> threads) {
  AttentionProblem problem = problem_of(plan, terms, inputs, out, saved);
  problem.lse = span_of(lse);
  problem.weights = span_of(weights);
  const Unlocked unlocked(threads);
  attention({&problem, 1});
}

// `d_terms` is bias, relative_bias, relative_gain and sinks.
void backward(const Plan& plan, const Terms& terms, const std::array<Array4<const float>, 3>& inputs,
              const Array4<float>& out, const Output& saved, const Array4<const float>& d_out,
              const std::optional<Contiguous<const float>>& d_lse,
              const std::array<Array4<float>, 3>& d_inputs, const std::array<Output, 4>& d_terms,
              int64_t threads) {
  const AttentionProblem problem = problem_of(plan, terms, inputs, out, saved);
  const AttentionGradients gradients{heads_of(d_out),       span_of(d_lse),        heads_of(d_inputs[0]),
                                     heads_of(d_inputs[1]), heads_of(d_inputs[2]), span_of(d_terms[0]),
                                     span_of(d_terms[1]),   span_of(d_terms[2]),   span_of(d_terms[3])};
  const Unlocked unlocked(threads);
  attention_backward(problem, gradients);
}

nb::tuple token_terms(const Plan& plan, const Terms& terms) {
  TokenTerms tokens(terms.terms, plan.mask(), plan.extent());
  return nb::make_tuple(take_flat(tokens.query_positions), take_flat(tokens.key_positions),
                        take_flat(tokens.log_z));
}

}  // namespace

void bind_attention(nb::module_& module) {
  nb::class_<Terms>(module, "Terms")
      .def(nb::new_(&make_terms), "scale"_a.none(), "softcap"_a.none(), "alibi"_a, "relative_bias"_a.none(),
           "bias"_a.none(), "sinks"_a, "horizon"_a.none(), "gamma"_a, "relative_gain"_a.none(), "dropout"_a,
           "seed"_a, "positions"_a.none())
      .def_rw("in_bf16", &Terms::in_bf16);
  module.def("multiplies_bf16", [] { return has_instructions_for(Precision::bf16); });
  // An output that was converted would be a copy, and its result lost.
  module.def("forward", forward, "plan"_a, "terms"_a, "inputs"_a.noconvert(), "out"_a.noconvert(),
             "saved"_a.noconvert().none(), "lse"_a.noconvert().none(), "weights"_a.noconvert().none(),
             "threads"_a.none());
  module.def("backward", backward, "plan"_a, "terms"_a, "inputs"_a.noconvert(), "out"_a.noconvert(),
             "saved"_a, "d_out"_a, "d_lse"_a.none(), "d_inputs"_a.noconvert(), "d_terms"_a.noconvert(),
             "threads"_a);
  module.def("token_terms", token_terms);
  module.def("dropout_keeps", [](const Plan& plan, const Terms& terms) {
    return to_numpy(dropout_keeps(terms.terms, plan.extent()));
  });
}

}  // namespace grille::python
