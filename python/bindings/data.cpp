#include "bindings.h"
#include "grille/io/data_file.h"
#include "grille/io/shards.h"
#include "offered/io/python_helper.h"

namespace grille::python {

void bind_data(nb::module_& module) {
  module.def("set_helper_command", io::set_helper_command);
  module.def("shard_list", [](const std::vector<std::string>& names) { return io::shard_list(names); });
  module.def("read_texts", [](const std::string& path, const std::string& text_column) {
    const Unlocked unlocked;
    std::vector<std::string> texts;
    for (io::Example& row :
         io::read_examples(path, {.text_column = text_column, .uses_labels = false}, python_observer()))
      texts.push_back(std::move(row.text));
    return texts;
  });
}

}  // namespace grille::python
