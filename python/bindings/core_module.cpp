#include "bindings.h"
#include "grille/core/error.h"
#include "grille/kernels/peak.h"
#include "grille/kernels/simd.h"

NB_MODULE(_core, module) {
  namespace python = grille::python;
  // A mask's function may be held until the interpreter ends, which is no leak worth a warning.
  nanobind::set_leak_warnings(false);
  const nanobind::exception<grille::Error> error(module, "Error", PyExc_ValueError);
  module.attr("__version__") = GRILLE_VERSION;
  module.def("simd_targets", grille::simd_targets);
  module.def("use_simd_target", [](const std::string& name) { grille::use_simd_target(name); });
  module.def("measure_fma_peak", grille::measure_fma_peak);
  python::bind_masks(module);
  python::bind_pack(module);
  python::bind_attention(module);
}
