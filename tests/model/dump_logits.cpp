// dump_logits MODEL OUT [MASK] < token ids. Writes [tokens, vocabulary] as raw f32.

#include <iostream>
#include <iterator>

#include "grille/io/file.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "grille/model/model.h"

int main(int argc, char** argv) try {
  if (argc < 3) throw grille::Error("usage: dump_logits MODEL OUT [MASK] < token ids");
  const std::vector<grille::Token> tokens(std::istream_iterator<grille::Token>(std::cin), {});
  std::optional<grille::Mask> mask;
  if (argc > 3) mask = grille::parse_mask(argv[3], grille::io::read_npy_mask);
  const grille::Tensor logits = grille::Model::load(argv[1]).logits(tokens, mask);
  grille::io::write_file(argv[2],
                         {reinterpret_cast<const char*>(logits.bytes().data()), logits.bytes().size()});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
