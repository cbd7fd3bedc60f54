#include "grille/mask/masks.h"

#include "bindings.h"
#include "grille/mask/block_plan.h"
#include "grille/mask/cache.h"
#include "grille/mask/parse.h"
#include "grille/mask/picture.h"
#include "grille/mask/plan.h"
#include "offered/core/map_to_vector.h"

namespace grille::python {
namespace {

using Integers = Contiguous<const int64_t>;

/// An extent with its own copy of q_index.
struct OwnedExtent {
  Extent sizes;
  std::vector<int64_t> q_index;

  Extent get() const {
    Extent extent = sizes;
    extent.q_index = q_index;
    return extent;
  }
};

std::vector<int64_t> list_of(const Integers& array) {
  return {array.data(), array.data() + array.size()};
}

masks::Lists lists_of(const std::vector<Integers>& rows, bool per_row) {
  return per_row ? masks::Lists(map_to_vector(rows, list_of)) : list_of(rows.at(0));
}

Mask matrix_of(const Contiguous<const bool>& array) {
  const Unlocked unlocked;
  return masks::matrix(Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                       {reinterpret_cast<const uint8_t*>(array.data()), array.size()});
}

// `rows(batch, head, first, count, keys)` gives a Boolean array of [count, keys].
Mask function_mask(nb::callable rows, bool reads_batch, bool reads_head) {
  const std::shared_ptr<nb::callable> held(new nb::callable(std::move(rows)), [](nb::callable* function) {
    const nb::gil_scoped_acquire lock;
    delete function;
  });
  const auto fill = [held](int64_t batch, int64_t head, int64_t first, int64_t keys,
                           std::span<uint8_t> visible) {
    const nb::gil_scoped_acquire lock;
    const auto result =
        nb::cast<Contiguous<const bool>>((*held)(batch, head, first, std::ssize(visible) / keys, keys));
    if (result.size() != visible.size()) throw Error("matrix: the function's result has the wrong size.");
    std::copy_n(reinterpret_cast<const uint8_t*>(result.data()), visible.size(), visible.data());
  };
  return masks::matrix(masks::RowsFunction{fill, reads_batch, reads_head});
}

/// Files and pictures are the engine's job, which is loaded only then.
nb::object from_engine(const char* name) {
  return nb::module_::import_("grille._engine").attr(name);
}

Mask parsed(const std::string& text) {
  try {
    return parse_mask(text, [](const std::string& file) {
      return nb::cast<BoolArray>(from_engine("read_npy_mask")(file));
    });
  } catch (const MaskSyntaxError& error) {
    throw Error(error.what() + ('\n' + error.pointer()));
  }
}

/// An array of [planes, ...].
auto by_plane(const Plan& plan, std::vector<int32_t> values, const Shape& rest) {
  Shape shape = planes_of(plan);
  shape.insert(shape.end(), rest.begin(), rest.end());
  return to_numpy<int32_t>(std::move(values), shape);
}

nb::tuple order_of(const Plan& plan) {
  SlotOrder order = slot_order(plan);
  return nb::make_tuple(by_plane(plan, std::move(order.query_at), {plan.queries()}),
                        by_plane(plan, std::move(order.key_at), {plan.keys()}));
}

nb::object spans_of(const Plan& plan) {
  std::optional<Spans> spans = unlocked_result([&] { return exact_spans(plan); });
  if (!spans) return nb::none();
  return nb::make_tuple(by_plane(plan, std::move(spans->of_queries), {2, plan.queries()}),
                        by_plane(plan, std::move(spans->of_keys), {2, plan.keys()}));
}

// The kinds of the blocks, and their bits if they are painted.
nb::tuple blocks_of(const Plan& plan, int64_t size, bool painted) {
  BlockGrid grid = unlocked_result([&] { return block_grid(plan, size); });
  std::vector<uint32_t> bits;
  if (painted) bits = unlocked_result([&] { return paint_blocks(plan, grid); });
  const int64_t words = std::ssize(bits);
  return nb::make_tuple(to_numpy<int32_t>(std::move(grid.kinds), grid.shape),
                        to_numpy<int32_t>(std::move(bits), {words}));
}

void bind_constructors(nb::module_& module) {
  nb::class_<masks::Lists>(module, "Lists").def(nb::new_(&lists_of));
  module.def("parse", parsed);
  module.def("matrix", matrix_of);
  module.def("function", function_mask);
  module.def("full", masks::full);
  module.def("causal", masks::causal);
  module.def("diagonal", masks::diagonal);
  module.def("window", masks::window);
  module.def("band", masks::band);
  module.def("dilated", masks::dilated);
  module.def("prefix", masks::prefix);
  module.def("global_tokens", [](const masks::Lists& positions) {
    if (positions.per_row) throw Error("global_tokens: it takes one list, not one for each batch row.");
    return masks::global_tokens(positions.rows[0]);
  });
  module.def("chunks", masks::chunks);
  module.def("block_causal", masks::block_causal);
  module.def("neighborhood", [](const masks::Lists& grid, const masks::Lists& patch) {
    for (const masks::Lists* sides : {&grid, &patch}) {
      if (sides->per_row || sides->rows[0].size() != 2)
        throw Error("neighborhood: expected [height, width].");
    }
    return masks::neighborhood({grid.rows[0][0], grid.rows[0][1]}, {patch.rows[0][0], patch.rows[0][1]});
  });
  module.def("documents", masks::documents);
  module.def("padding", masks::padding);
  module.def("tree", masks::tree);
  module.def("paths", masks::paths);
  module.def("order", masks::order);
  module.def("columns", masks::columns);
  module.def("blocks", masks::blocks);
  module.def("block_diffusion", masks::block_diffusion);
  module.def("documents_with", masks::documents_with);
  module.def("per_head", masks::per_head);
  module.def("invert", [](const Mask& mask) { return ~mask; });
  module.def("both", [](const Mask& left, const Mask& right) { return left & right; });
  module.def("either", [](const Mask& left, const Mask& right) { return left | right; });
}

}  // namespace

void bind_masks(nb::module_& module) {
  nb::class_<OwnedExtent>(module, "Extent")
      .def(nb::new_([](int64_t queries, int64_t keys, int64_t batch, int64_t heads,
                       std::optional<int64_t> q_offset, const std::optional<Integers>& q_index) {
             return OwnedExtent{{queries, keys, batch, heads, q_offset},
                                q_index ? list_of(*q_index) : std::vector<int64_t>()};
           }),
           "queries"_a, "keys"_a, "batch"_a, "heads"_a, "q_offset"_a.none(), "q_index"_a.none());

  nb::class_<Mask>(module, "Mask")
      .def("__str__", &Mask::to_string)
      .def("to_full_text", &Mask::to_full_text)
      .def("equals", [](const Mask& left, const Mask& right) { return left == right; })
      .def_prop_ro("length", &Mask::length)
      .def_prop_ro("batch", &Mask::batch)
      .def_prop_ro("heads", &Mask::heads)
      .def_prop_ro("has_structure", &Mask::has_structure)
      .def_prop_ro("follows_paths", &Mask::follows_paths)
      .def("positions", [](const Mask& mask, int64_t keys,
                           int64_t row) { return to_numpy<int64_t>(mask.positions(keys, row), {keys}); })
      .def("is_exact_cut",
           [](const Mask& mask, int64_t cut, int64_t length, int64_t heads) -> bool {
             return exact_cuts(mask, length, heads).at(cut);
           })
      .def("to_dense",
           [](const Mask& mask, const OwnedExtent& extent) {
             return to_numpy(unlocked_result([&] { return mask.to_dense(extent.get()); }));
           })
      .def("to_svg", [](const Mask& mask, const OwnedExtent& extent) {
        return from_engine("mask_as_svg")(
            unlocked_result([&] { return picture_mask(mask, extent.get(), 128); }), mask.to_string());
      });

  nb::class_<Plan>(module, "Plan")
      .def(
          "__init__",
          [](Plan* plan, const Mask& mask, const OwnedExtent& extent, bool keeps_order) {
            const Unlocked unlocked;
            new (plan) Plan(mask, extent.get(), keeps_order ? Plan::Order::kept : Plan::Order::best);
          },
          "mask"_a, "extent"_a, "keeps_order"_a = false)
      .def_prop_ro("visible", &Plan::visible)
      .def_prop_ro("computed", &Plan::computed)
      .def_prop_ro("reordered", &Plan::reorders)
      .def("order", order_of)
      .def("spans", spans_of)
      .def("blocks", blocks_of);

  bind_constructors(module);
}

}  // namespace grille::python
