// Prints what the io layer reads, as JSON, for the tests that compare it with Python's libraries.
//
//   io_probe find|require MODEL FILE...
//   io_probe weights MODEL | llama2c FILE | npy FILE
//   io_probe data FILE

#include <iostream>
#include <nlohmann/json.hpp>

#include "grille/core/error.h"
#include "grille/io/checkpoint.h"
#include "grille/io/data_file.h"
#include "grille/io/npy.h"

namespace {

using namespace grille;
using nlohmann::json;
using Arguments = std::vector<std::string>;

json describe(const io::Weights& weights) {
  json tensors = json::object();
  for (const auto& [name, tensor] : weights.tensors) {
    const Tensor wide = tensor.to_f32();
    tensors[name] = {{"shape", tensor.shape()},
                     {"dtype", to_string(tensor.dtype())},
                     {"values", std::vector(wide.floats().begin(), wide.floats().end())}};
  }
  return {{"tensors", tensors}, {"unsupported", weights.unsupported}};
}

json describe(const io::Llama2cCheckpoint& checkpoint) {
  const io::Llama2cArgs& args = checkpoint.args;
  json result = describe(checkpoint.weights);
  result["sizes"] = {args.dim,      args.hidden_dim, args.layers,    args.heads,
                     args.kv_heads, args.vocab_size, args.max_length};
  result["norm_epsilon"] = args.norm_epsilon;
  return result;
}

json locate(const Arguments& arguments, const Observer& observer) {
  const io::ModelFiles files(arguments.at(1), observer);
  json paths = json::array();
  for (const std::string& file : std::span(arguments).subspan(2)) {
    const auto path = arguments[0] == "find" ? files.find(file) : files.require(file);
    paths.push_back(path ? json(path->string()) : json());
  }
  return {{"paths", paths}};
}

json read_data(const Arguments& arguments, const Observer& observer) {
  const std::vector<io::Example> examples = io::read_examples(arguments.at(1), {}, observer);
  json rows = json::array();
  for (const io::Example& row : examples) rows.push_back({row.text, row.label ? json(*row.label) : json()});
  return {{"rows", rows}};
}

json run(const Arguments& arguments, const Observer& observer) {
  const std::string& command = arguments.at(0);
  if (command == "weights") return describe(io::read_weights(io::ModelFiles(arguments.at(1), observer)));
  if (command == "llama2c") return describe(io::read_llama2c(arguments.at(1)));
  if (command == "data") return read_data(arguments, observer);
  if (command != "npy") return locate(arguments, observer);
  const BoolArray mask = io::read_npy_mask(arguments.at(1));
  return {{"shape", mask.shape}, {"values", mask.values}};
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): anything but an Error should abort, and so fail the test
int main(int count, char** values) {
  Arguments arguments(values + 1, values + count);
  std::erase(arguments, "--json");
  json progress = json::array();
  json warnings = json::array();
  const Observer observer{
      [&](const Progress& report) { progress.push_back({report.task, report.done, report.total}); },
      [&](const std::string& message) { warnings.push_back(message); }};
  try {
    json result = run(arguments, observer);
    result["progress"] = progress;
    result["warnings"] = warnings;
    std::cout << result << '\n';
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
