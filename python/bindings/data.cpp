#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "bindings.h"
#include "grille/infer/classify.h"
#include "grille/io/data_file.h"
#include "grille/io/shards.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/python_helper.h"

namespace grille::python {

void bind_data(nb::module_& module) {
  module.def("set_helper_command", io::set_helper_command);
  module.def("shard_list", [](const std::vector<std::string>& names) { return io::shard_list(names); });
  module.def(
      "read_columns", [](const std::string& path, const std::string& text_column, const std::string& prompt) {
        const Unlocked unlocked;
        const std::vector<io::Example> rows = io::read_examples(
            path, {.text_column = text_column, .uses_labels = false, .more_columns = columns_in(prompt)},
            python_observer());
        return std::pair(map_to_vector(rows, &io::Example::text), map_to_vector(rows, &io::Example::columns));
      });
  module.def("read_texts", [](const std::string& path, const std::string& text_column,
                              const std::string& pair_column) {
    const Unlocked unlocked;
    const std::vector<io::Example> rows = io::read_examples(
        path, {.text_column = text_column, .uses_labels = false, .pair_column = pair_column},
        python_observer());
    return std::pair(map_to_vector(rows, &io::Example::text), map_to_vector(rows, &io::Example::pair));
  });
}

}  // namespace grille::python
