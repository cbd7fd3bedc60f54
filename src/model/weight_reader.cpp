#include "model/weight_reader.h"

#include <cstring>

#include "core/fail.h"

namespace grille {

bool WeightReader::has(const std::string& name) const {
  return weights_.tensors.contains(name) || weights_.unsupported.contains(name);
}

Tensor WeightReader::take(const std::string& name, const Shape& shape) {
  if (const auto other = weights_.unsupported.find(name); other != weights_.unsupported.end()) {
    fail("{}: the tensor {} is of type {}; only f32, f16 and bf16 are implemented.", source_, name,
         other->second);
  }
  auto entry = weights_.tensors.extract(name);
  if (entry.empty()) fail("{}: the weights lack the tensor {}, which the config calls for.", source_, name);
  if (entry.mapped().shape() != shape) {
    fail("{}: the tensor {} is {} but the config calls for {}.", source_, name,
         to_string(entry.mapped().shape()), to_string(shape));
  }
  return std::move(entry.mapped());
}

Linear::Part WeightReader::linear(const std::string& module, int64_t outputs, int64_t inputs, bool biased) {
  return {take(module + ".weight", {outputs, inputs}), biased ? take(module + ".bias", {outputs}) : Tensor()};
}

// Copied, like the packed weights, so that a loaded model does not depend on its files.
Norm WeightReader::norm(const std::string& module, NormKind kind, int64_t width, double epsilon) {
  Norm result{kind, static_cast<float>(epsilon), take(module + ".weight", {width}).to_f32().clone()};
  if (kind == NormKind::layer) result.bias = take(module + ".bias", {width}).to_f32().clone();
  return result;
}

std::pair<Linear, Linear> WeightReader::embedding_and_head(const std::string& embedding,
                                                           const std::string& head, const Shape& shape,
                                                           bool tied) {
  // Of two tied tensors a file may hold either one.
  const Tensor table = take(tied && !has(embedding) && has(head) ? head : embedding, shape);
  const Tensor output = tied && !has(head) ? table : take(head, shape);
  const Linear packed(Linear::Part{table});
  const bool same = table.dtype() == output.dtype() &&
                    (table.bytes().data() == output.bytes().data() ||
                     std::memcmp(table.bytes().data(), output.bytes().data(), table.bytes().size()) == 0);
  return {packed, same ? packed : Linear(Linear::Part{output})};
}

void WeightReader::pass_over(std::string_view suffix) {
  const auto matches = [&](const auto& entry) { return entry.first.ends_with(suffix); };
  std::erase_if(weights_.tensors, matches);
  std::erase_if(weights_.unsupported, matches);
}

void WeightReader::finish() const {
  const size_t left = weights_.tensors.size() + weights_.unsupported.size();
  if (left == 0) return;
  fail("{}: the config has no place for the tensor {}{}.", source_,
       weights_.tensors.empty() ? weights_.unsupported.begin()->first : weights_.tensors.begin()->first,
       left > 1 ? fmt::format(" and {} more", left - 1) : "");
}

}  // namespace grille
