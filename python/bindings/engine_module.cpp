#include "bindings.h"
#include "grille/io/npy.h"
#include "grille/report/console.h"
#include "grille/report/mask_drawing.h"

NB_MODULE(_engine, module) {
  using namespace grille;
  nanobind::module_::import_("grille._core");  // its types and its error
  // What a mask needs of the engine.
  nanobind::class_<BoolArray>(module, "BoolArray");  // NOLINT(bugprone-unused-raii)
  module.def("read_npy_mask", [](const std::string& path) { return io::read_npy_mask(path); });
  module.def("mask_as_svg", [](const std::vector<MaskPicture>& pictures, const std::string& title) {
    return report::mask_as_svg(pictures, report::shortened(title, 200));
  });
  nanobind::class_<MaskPicture>(module, "MaskPicture");  // NOLINT(bugprone-unused-raii)
  python::bind_check(module);
  python::bind_data(module);
  python::bind_model(module);
  python::bind_encoders(module);
  python::bind_audit(module);
  python::bind_train(module);
}
