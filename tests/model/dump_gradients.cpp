// dump_gradients MODEL OUT < request. Writes the gradients of a permutation model's summed loss as
// safetensors. The request has a line of numbers for each of: the remembered tokens, the tokens, their
// segments, their ranks, and the targets' positions.

#include <iostream>
#include <iterator>
#include <sstream>

#include "grille/core/error.h"
#include "grille/mask/masks.h"
#include "model/families/tensor_names.h"
#include "offered/io/weight_files.h"
#include "offered/model/trainable.h"

namespace {

template <class Number>
std::vector<Number> next_line() {
  std::string line;
  std::getline(std::cin, line);
  std::istringstream numbers(line);
  return {std::istream_iterator<Number>(numbers), {}};
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace grille;
  if (argc != 3) throw Error("usage: dump_gradients MODEL OUT < request");
  const TrainableModel model(read_blueprint(argv[1], {}), {});
  Memory memory{INT32_MAX};
  const Sequence earlier{.tokens = next_line<Token>(), .memory = &memory};
  Sequence sequence{.tokens = next_line<Token>(), .segments = next_line<int64_t>(), .memory = &memory};
  const std::vector<int64_t> ranks = next_line<int64_t>();
  sequence.masks = {masks::order(ranks)};
  sequence.query_masks = {masks::order(ranks, true)};
  std::vector<int32_t> targets;
  for (const int64_t position : sequence.outputs.emplace(next_line<int64_t>()))
    targets.push_back(sequence.tokens[position]);

  io::TensorMap gradients;
  for (const Weight& weight : model.learning())
    gradients[weight->name] = weight->gradient = Tensor::zeros(weight->value.shape());
  Tape tape;
  if (!earlier.tokens.empty()) model.states(tape, {&earlier, 1});
  tape.set_recording(true);
  model.losses(tape, model.states(tape, {&sequence, 1}), targets);
  tape.backward();
  model.architecture().names->to_stored(gradients, model.config());
  io::write_safetensors(argv[2], gradients);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
