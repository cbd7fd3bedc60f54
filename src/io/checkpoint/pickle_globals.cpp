#include "io/checkpoint/element_type.h"
#include "io/checkpoint/pickle.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

using Kind = PickleValue::Kind;

// Python 2 passes an OrderedDict its items, as a list of pairs.
std::optional<PickleValue> dictionary_of(const PickleValue& pairs) {
  PickleValue dictionary{.kind = Kind::dictionary, .depth = pairs.depth};
  for (const PickleValue* pair : pairs.items) {
    if (pair->kind != Kind::sequence || pair->items.size() != 2) return std::nullopt;
    dictionary.items.insert(dictionary.items.end(), pair->items.begin(), pair->items.end());
  }
  return dictionary;
}

}  // namespace

bool is_permitted_global(std::string_view module, std::string_view name) {
  if (module == "torch") {
    return is_one_of(name, "Size device Tensor") || find_type(&ElementType::storage, name) != nullptr ||
           find_type(&ElementType::name, name) != nullptr;
  }
  if (module == "torch._utils") {
    return is_one_of(name,
                     "_rebuild_tensor _rebuild_tensor_v2 _rebuild_tensor_v3 _rebuild_parameter "
                     "_rebuild_parameter_with_state");
  }
  if (module == "torch._tensor") return name == "_rebuild_from_type_v2";
  if (module == "torch.storage") return name == "UntypedStorage";
  if (module == "collections") return is_one_of(name, "OrderedDict Counter");
  if (module == "_codecs") return name == "encode";  // how protocol 2 writes bytes
  return is_one_of(module, "builtins __builtin__") &&
         is_one_of(name, "set frozenset bytes bytearray complex");
}

std::optional<PickleValue> result_of_call(const PickleValue& function, const PickleValue& arguments) {
  if (function.kind != Kind::global || arguments.kind != Kind::sequence) return std::nullopt;
  const std::string_view name = function.text;
  const std::vector<const PickleValue*>& items = arguments.items;

  if (name == "OrderedDict" && items.empty()) return PickleValue{.kind = Kind::dictionary};
  if (name == "OrderedDict" && items[0]->kind == Kind::sequence) return dictionary_of(*items[0]);
  if (name.starts_with("_rebuild_tensor")) {
    return PickleValue{.kind = Kind::tensor, .text = name, .items = {&arguments}};
  }
  if (name.starts_with("_rebuild_parameter") && !items.empty() && items[0]->kind == Kind::tensor) {
    return *items[0];
  }
  // A tensor with Python attributes: (function, class, arguments, attributes).
  if (name == "_rebuild_from_type_v2" && items.size() == 4 && items[0]->text.starts_with("_rebuild_tensor")) {
    return result_of_call(*items[0], *items[2]);
  }
  if (is_one_of(name, "Size device Counter encode set frozenset bytes bytearray complex")) {
    return PickleValue{.kind = Kind::other};
  }
  return std::nullopt;
}

}  // namespace grille::io
