#include "bindings.h"
#include "grille/report/console.h"

namespace grille::python {

Observer python_observer(bool show_progress) {
  const Observer console = report::console_observer(stderr);
  return {[console, show_progress](const Progress& report) {
            poll_interrupt();
            if (show_progress || report.unit == Progress::Unit::bytes) console.progress(report);
          },
          [](const std::string& message) {
            const nb::gil_scoped_acquire lock;
            if (PyErr_WarnEx(PyExc_UserWarning, report::printable(message).c_str(), 2) != 0)
              throw nb::python_error();
          }};
}

}  // namespace grille::python
