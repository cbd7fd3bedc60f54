#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "grille/io/checkpoint.h"
#include "offered/io/mapped_file.h"

namespace grille::io {

Llama2cCheckpoint read_llama2c_bin(const MappedFile& file);
Llama2cCheckpoint read_llama2c_pt(const MappedFile& file);

/// Why no model can have these sizes, or an empty string.
std::string fault_in(const Llama2cArgs& args);

struct Llama2cTensor {
  std::string name;
  Shape shape;
};

/// The tensors of some parts of the model, such as "wq norm": part by part, and within one layer by layer.
std::vector<Llama2cTensor> llama2c_tensors(const Llama2cArgs& args, std::string_view parts);

}  // namespace grille::io
